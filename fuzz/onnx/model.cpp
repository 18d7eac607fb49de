#include "fuzz/onnx/model.h"

#include <lockstep/cpu.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/onnx/export/files.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

void type_branches(lowering::Body& body, const ReferenceGraph& reference) {
  for (Node& node : body.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (!attribute.body) continue;
      lowering::Body branch = *attribute.body;
      // The branch that is not taken has no types of its own.
      const std::size_t first = node.op == "Loop" && !branch.outputs.empty() ? 1 : 0;
      if (first > 0) branch.outputs[0].type = ElementType::boolean;
      // A loop's counter and its condition are scalars.
      for (std::size_t i = 0; first > 0 && i < std::min<std::size_t>(branch.inputs.size(), 2); ++i)
        branch.inputs[i].axes = branch.inputs[i].axes.value_or(std::vector<Port::Axis>());
      for (std::size_t i = 0; i < std::min(branch.outputs.size() - first, node.outputs.size());
           ++i) {
        if (const auto type = reference.types.find(node.outputs[i]); type != reference.types.end())
          branch.outputs[first + i].type = type->second;
      }
      type_branches(branch, reference);
      attribute.body = std::make_shared<lowering::Body>(std::move(branch));
    }
  }
}

}  // namespace

void ModelParts::prune() {
  lowering::Body& body = definition.body;
  body.nodes = collect<Node>(lowering::needed_nodes(body), [](const Node* node) { return *node; });
  std::set<std::string> needed;
  for (const Port& output : body.outputs) needed.insert(output.name);
  for (const Node& node : body.nodes) needed.merge(lowering::uses_of(node));
  std::erase_if(body.constants, [&](const auto& entry) { return !needed.contains(entry.first); });
  std::erase_if(body.inputs, [&](const Port& port) { return !needed.contains(port.name); });
  std::erase_if(inputs, [&](const Input& input) { return !needed.contains(input.name); });
}

void ModelParts::set_tensor(const std::string& name, const Constant& tensor, bool is_constant) {
  lowering::Body& body = definition.body;
  Port port{name, tensor.type, collect<Port::Axis>(tensor.values->shape().dims(), [](auto size) {
              return Port::Axis{size};
            })};
  const auto old = std::ranges::find(body.inputs, name, &Port::name);
  for (std::size_t axis = 0; old != body.inputs.end() && old->axes &&
                             old->axes->size() == port.axes->size() && axis < port.axes->size();
       ++axis) {
    if (!(*old->axes)[axis].size) (*port.axes)[axis] = (*old->axes)[axis];
  }
  std::erase_if(body.inputs, [&](const Port& each) { return each.name == name; });
  std::erase_if(inputs, [&](const Input& each) { return each.name == name; });
  body.constants.erase(name);
  // A node that gave the value goes on giving its other results, if those are needed.
  for (Node& node : body.nodes) std::ranges::replace(node.outputs, name, name + " (unused)");
  if (is_constant) {
    body.constants[name] = tensor;
  } else {
    body.inputs.push_back(port);
    inputs.push_back({name, tensor.values->spec(), tensor.values});
  }
}

std::optional<Constant> ModelParts::tensor(const std::string& name) const {
  const lowering::Body& body = definition.body;
  if (const auto input = std::ranges::find(inputs, name, &Input::name); input != inputs.end())
    return Constant{std::ranges::find(body.inputs, name, &Port::name)->type, input->values(),
                    input->true_values};
  return is_constant(name) ? std::optional(body.constants.at(name)) : std::nullopt;
}

std::set<std::string> ModelParts::varying_values() const {
  std::set<std::string> varying;
  for (const Input& input : inputs) varying.insert(input.name);
  for (const Node* node : lowering::needed_nodes(definition.body)) {
    const auto varies = [&](const std::string& name) { return varying.contains(name); };
    if (!lowering::is_known(definition, node->op) ||
        (node->op != "Shape" && std::ranges::any_of(lowering::uses_of(*node), varies)))
      varying.insert(node->outputs.begin(), node->outputs.end());
    varying.erase("");
  }
  return varying;
}

OnnxModel::OnnxModel(const StatedModel& stated)
    : file_(stated.json.find("file") != nullptr ? stated.json.at("file").as_string() : ""),
      parts_(read_model(stated)),
      doubles_(file_.empty() ? Doubles::as_floats : Doubles::kept),
      folder_(make_cpu_engine({.threads = 1})) {}

ModelParts OnnxModel::without_functions() const {
  if (parts_.definition.functions.empty()) return parts_;
  return {lowering::read_definition(exporting::without_functions(file_),
                                    lowering::DataFolders::of(file_)),
          parts_.inputs};
}

ModelGraph OnnxModel::imported(std::optional<Doubles> doubles) const {
  return import_graph(parts_.definition, *folder_, parts_.inputs, {}, IdleNodes::dropped,
                      doubles.value_or(doubles_));
}

void OnnxModel::check_guards() const {
  const ModelGraph model = imported();
  if (model.guards.empty()) return;
  const NamedTensors results = model.graph.run(*folder_);
  model.check_guards([&](Id guard) { return results.at(model.graph.name_of(guard)).read(); });
}

const ReferenceGraph* OnnxModel::reference(std::size_t number) const {
  if (!reference_) {
    reference_ = import_reference(parts_.definition, *folder_, parts_.inputs, doubles_);
    for (std::size_t i = 0; i < reference_->outputs.size(); ++i)
      values_[reference_->outputs[i].name] = i;
  }
  if (number == 0) return &*reference_;
  for (const Alternative& other : alternatives()) {
    if (other.graph && --number == 0) return other.graph.get();
  }
  return nullptr;
}

const std::vector<OnnxModel::Alternative>& OnnxModel::alternatives() const {
  if (alternatives_) return *alternatives_;
  auto& found = alternatives_.emplace();
  std::set<lowering::Interpretation> tried;
  // To settle one ambiguity in the other way may bring up a further one.
  const std::function<void(const lowering::Interpretation&, const ReferenceGraph&)> go_on =
      [&](const auto& from, const auto& graph) {
        for (const auto& [node, ambiguities] : graph.met) {
          for (const auto ambiguity : ambiguities) {
            lowering::Interpretation next = from;
            next.otherwise.insert(ambiguity);
            if (next == from || (!from.nodes.empty() && !from.nodes.contains(node)) ||
                !tried.insert(next).second)
              continue;
            const auto made = interpreted(next);
            found.push_back({next, made});
            if (made) go_on(next, *made);
          }
        }
      };
  go_on({}, *reference());
  // Of a few nodes, some may take a short cut that follows the other interpretation.
  constexpr std::size_t few = 4;
  const std::size_t count = reference()->met.size();
  for (unsigned chosen = 1; count <= few && chosen + 1 < 1U << count; ++chosen) {
    lowering::Interpretation some;
    for (unsigned bit = 1; const auto& [node, ambiguities] : reference()->met) {
      if ((chosen & std::exchange(bit, 2 * bit)) != 0) some.nodes.insert(node);
    }
    go_on(some, *reference());
  }
  return found;
}

bool OnnxModel::may_be_invalid() const {
  return std::ranges::any_of(alternatives(), [&](Alternative other) {
    other.interpretation.is_strict = true;
    return !other.graph || (!interpreted(other.interpretation) && is_strictly_valid());
  });
}

std::shared_ptr<const ReferenceGraph> OnnxModel::interpreted(
    const lowering::Interpretation& interpretation) const {
  const auto rank_of = [](const ReferenceGraph& model, std::size_t output) {
    return model.graph.spec_of(model.outputs[output].value).shape.rank();
  };
  try {
    auto graph = std::make_shared<ReferenceGraph>(
        import_reference(parts_.definition, *folder_, parts_.inputs, doubles_, interpretation));
    for (std::size_t i = 0; i < parts_.definition.body.outputs.size(); ++i)
      require(rank_of(*graph, i) == rank_of(*reference(), i), "an output is not as declared");
    return graph;
  } catch (const InvalidArgument&) {
    return nullptr;
  }
}

const ModelValue& OnnxModel::value(const std::string& name) const {
  const ReferenceGraph& graph = *reference();
  require(values_.contains(name), "no node gives the value {}", quote(name));
  return graph.outputs[values_.at(name)];
}

Port OnnxModel::port_for(const std::string& name) const {
  const ModelValue& output = value(name);
  return {name, output.type,
          std::vector<Port::Axis>(reference()->graph.spec_of(output.value).shape.rank())};
}

ByName<Listed> OnnxModel::true_values() const {
  const ReferenceGraph& model = *reference();
  std::map<Id, Listed> by_id;
  for (const ModelValue& each : model.outputs) by_id[each.value];
  for (const Input& input : model.graph.inputs()) {
    if (by_id.contains(input.id)) by_id[input.id] = input.values();
  }
  run_in_float64(model.graph, builtin_entries(), [&](Id id, const Operand& truth) {
    if (by_id.contains(id)) by_id[id] = std::make_shared<HostTensor>(as_tensor(truth));
  });
  ByName<Listed> values;
  for (const ModelValue& each : model.outputs) values[each.name] = by_id[each.value];
  return values;
}

std::string OnnxModel::serialised(ModelParts parts) const {
  lowering::Body& body = parts.definition.body;
  for (Port& port : body.outputs) port = port_for(port.name);
  type_branches(body, *reference());
  return exporting::serialised(body, parts.definition.opset);
}

Case with_graph(Case test_case, const ModelGraph& imported) {
  const Graph& graph = imported.graph;
  const ByName<KnownAnswer> answers = std::exchange(test_case.expect.answers, {});
  test_case.graph = {graph.inputs(), graph.steps()};
  for (const ModelValue& output : imported.outputs) {
    const std::string& value = test_case.outputs[output.name] = graph.name_of(output.value);
    if (answers.contains(output.name)) test_case.expect.answers[value] = answers.at(output.name);
  }
  for (const auto& [name, answer] : answers)
    require(test_case.outputs.contains(name), "{} is expected, but no output", quote(name));
  return test_case;
}

Case with_graph(Case test_case) {
  if (!test_case.model || !test_case.outputs.empty()) return test_case;
  const ModelGraph imported = OnnxModel(*test_case.model).imported();
  return with_graph(std::move(test_case), imported);
}

Case case_for_file(const std::string& path, std::vector<Input> inputs,
                   const ByName<Constant>& given) {
  Dict types;
  for (const auto& [name, result] : given) {
    inputs.push_back({name, result.values->spec(), result.values});
    types.set(name, name_of(result.type));
  }
  Dict json{{"file", path}};
  if (!given.empty()) json.set("given", types);
  Dict wide;
  for (const Input& input : inputs) {
    // Decimal text holds each of these exactly, where a JSON number may not.
    if (input.true_values)
      wide.set(input.name, collect<Value>(*input.true_values, [](lowering::Wide x) {
                 return fmt::format("{:.21g}", x);
               }));
  }
  if (!wide.empty()) json.set("wide", wide);
  for (Id id = 0; Input & input : inputs) input.id = id++;
  return {.is_network = true,
          .model = std::make_shared<StatedModel>(StatedModel{json, std::move(inputs)})};
}

void check_model(const Case& test_case) {
  const OnnxModel model(*test_case.model);
  check_work(model.reference()->graph);
  model.check_guards();
  with_graph(test_case, model.imported());
}

}  // namespace lockstep::fuzz
