#include "fuzz/onnx/specimen.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/onnx/export/files.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {
namespace {

lowering::Definition definition_in(const std::string& path) {
  std::error_code unreadable;  // A pipe could keep the reader waiting for ever.
  require(!std::filesystem::is_other(path, unreadable), "{} is not a regular file", quote(path));
  return decode_file(
      path,
      [&](std::string_view bytes) {
        return lowering::read_definition(bytes, lowering::DataFolders::of(path));
      },
      INT32_MAX);
}

/// As the model's own type holds them.
Input as_given(Input input, ElementType type) {
  const ElementFormat format = lowering::format_of(type);
  const Listed values = input.values();
  input.source = values;
  if (format.size() < 4 && values->dtype() == DType::float32)
    input.source =
        std::make_shared<HostTensor>(format.decode(format.encode(*values), values->shape()));
  return input;
}

int rank_of(const Transcript& model, std::size_t output) {
  return model.graph.spec_of(model.outputs[output].value).shape.rank();
}

void type_branches(lowering::Body& body, const Transcript& transcript) {
  for (lowering::Node& node : body.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (!attribute.body) continue;
      lowering::Body branch = *attribute.body;
      // The branch that is not taken has no types of its own.
      for (std::size_t i = 0; i < std::min(branch.outputs.size(), node.outputs.size()); ++i) {
        if (const auto type = transcript.types.find(node.outputs[i]);
            type != transcript.types.end())
          branch.outputs[i].type = type->second;
      }
      type_branches(branch, transcript);
      attribute.body = std::make_shared<lowering::Body>(std::move(branch));
    }
  }
}

}  // namespace

Specimen::Specimen(const Case& test_case, Engine& folder)
    : folder_(folder),
      file_(test_case.model.value().file),
      doubles_(file_.empty() ? Doubles::as_floats : Doubles::kept),
      settings_(test_case.settings),
      definition_(file_.empty() ? definition_of(test_case) : definition_in(file_)) {
  for (const Input& input : test_case.graph.inputs()) {
    const auto port = std::ranges::find(definition_.body.inputs, input.name, &Port::name);
    if (port != definition_.body.inputs.end()) inputs_.push_back(as_given(input, port->type));
  }
  transcript_ = transcribe(definition_, folder_, inputs_, doubles_);
  check_work(transcript_.graph);
  for (std::size_t i = 0; i < transcript_.outputs.size(); ++i)
    values_[transcript_.outputs[i].name] = i;
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    for (const std::string& name : nodes()[i].outputs) makers_[name] = i;
  }
  makers_.erase("");
  if (!file_.empty()) return;
  for (Port& port : definition_.body.outputs) port = port_for(port.name);
  type_branches(definition_.body, transcript_);
}

const std::vector<Specimen::Alternative>& Specimen::other_readings() const {
  if (other_readings_) return *other_readings_;
  auto& readings = other_readings_.emplace();
  std::set<lowering::Reading> tried;
  // One answer may raise a further question.
  const std::function<void(const lowering::Reading&, const Transcript&)> go_on =
      [&](const auto& from, const auto& read) {
        for (const auto& [node, questions] : read.met) {
          for (const lowering::Question question : questions) {
            lowering::Reading next = from;
            next.otherwise.insert(question);
            if (next == from || (!from.nodes.empty() && !from.nodes.contains(node)) ||
                !tried.insert(next).second)
              continue;
            const auto made = read_as(next);
            readings.push_back({next, made});
            if (made) go_on(next, *made);
          }
        }
      };
  go_on({}, transcript_);
  // Of a few nodes, some may take a short cut that reads the other way.
  constexpr std::size_t few = 4;
  const std::size_t count = transcript_.met.size();
  for (unsigned chosen = 1; count <= few && chosen + 1 < 1U << count; ++chosen) {
    lowering::Reading some;
    for (unsigned bit = 1; const auto& [node, questions] : transcript_.met) {
      if ((chosen & std::exchange(bit, 2 * bit)) != 0) some.nodes.insert(node);
    }
    go_on(some, transcript_);
  }
  return readings;
}

bool Specimen::may_be_invalid() const {
  return std::ranges::any_of(other_readings(), [&](Alternative other) {
    other.reading.is_strict = true;
    return !other.transcript || (!read_as(other.reading) && is_strictly_valid());
  });
}

std::shared_ptr<const Transcript> Specimen::read_as(const lowering::Reading& reading) const {
  try {
    auto read =
        std::make_shared<Transcript>(transcribe(definition_, folder_, inputs_, doubles_, reading));
    for (std::size_t i = 0; i < definition_.body.outputs.size(); ++i)
      require(rank_of(*read, i) == rank_of(transcript_, i), "an output is not as declared");
    return read;
  } catch (const InvalidArgument&) {
    return nullptr;
  }
}

ModelGraph Specimen::imported(Doubles doubles) const {
  return import_graph(definition_, folder_, inputs_, {}, IdleNodes::dropped, doubles);
}

void Specimen::check_guards() const {
  const ModelGraph model = imported(doubles_);
  if (model.guards.empty()) return;
  const NamedTensors results = model.graph.run(folder_);
  model.check_guards([&](Id guard) { return results.at(model.graph.name_of(guard)).read(); });
}

const ModelValue& Specimen::value(const std::string& name) const {
  require(values_.contains(name), "no node gives the value {}", quote(name));
  return transcript_.outputs[values_.at(name)];
}

std::optional<std::size_t> Specimen::maker_of(const std::string& name) const {
  const auto found = makers_.find(name);
  return found == makers_.end() ? std::nullopt : std::optional(found->second);
}

/// Its sizes are left open, as they may depend on the reading.
Port Specimen::port_for(const std::string& name) const {
  const ModelValue& output = value(name);
  return {name, output.type,
          std::vector<Port::Axis>(transcript_.graph.spec_of(output.value).shape.rank())};
}

ModelCall Specimen::call(const Names& exposed) const {
  ModelCall made{.settings = settings_};
  const auto more = collect<Port>(exposed, [&](const auto& name) { return port_for(name); });
  std::vector<Port> all = definition_.body.outputs;
  all.insert(all.end(), more.begin(), more.end());
  if (file_.empty()) {
    lowering::Body body = definition_.body;
    body.outputs = all;
    made.bytes = exporting::serialised(body, definition_.opset);
  } else if (more.empty()) {
    made.file = std::filesystem::absolute(file_);
  } else {
    made.bytes = exporting::with_outputs(file_, more);
  }
  for (const Input& input : inputs_) {
    const ElementType type =
        std::ranges::find(definition_.body.inputs, input.name, &Port::name)->type;
    made.inputs.push_back({input.name, std::string(name_of(type)), input.spec.shape,
                           lowering::format_of(type).encode(*input.values())});
  }
  for (const Port& port : all) {
    const ModelValue& output = value(port.name);
    made.outputs.push_back({port.name, std::string(name_of(output.type)),
                            transcript_.graph.spec_of(output.value).shape});
  }
  return made;
}

void check_model(const Case& test_case, Engine& folder) {
  const Specimen specimen(test_case, folder);
  specimen.check_guards();
  const Names outputs = specimen.outputs();
  for (const auto& [name, answer] : test_case.expect.answers)
    require(!test_case.has_nodes() || std::ranges::count(outputs, name) > 0,
            "{} is expected, but no output", quote(name));
}

Listed tensor_from(const RawTensor& raw) {
  return lowering::decode_constant(raw.bytes, decode<ElementType>(raw.type), raw.shape).values;
}

}  // namespace lockstep::fuzz
