#include "fuzz/onnx/model_adapter.h"

#include <filesystem>

#include "common/base/text.h"
#include "common/onnx/export/files.h"
#include "fuzz/case/case_files.h"
#include "fuzz/reference/propagation.h"

namespace lockstep::fuzz {
namespace {

/// A case with this setting off runs without the engine's optimiser.
constexpr std::string_view optimiser_setting = "optimiser";
/// A script has its inputs in it.
constexpr std::int64_t most_bytes_in_a_script = 1 << 16;

/// From this size on, base64 and the copies that JSON makes take longer than the run.
constexpr std::size_t least_raw_bytes = 1 << 20;

std::uintmax_t external_bytes_of(const Definition& model) {
  std::uintmax_t bytes = 0;
  for (const std::string& file : model.files) {
    std::error_code error;
    if (const auto size = std::filesystem::file_size(file, error); !error) bytes += size;
  }
  return bytes;
}

Names outputs_of(const ModelParts& model) {
  return collect<std::string>(model.definition.body.outputs, &Port::name);
}

/// A graph's own names, such as `x3`, could be those of a tensor that the model has folded away.
std::string inner_name(Id value) { return fmt::format("(inner value {})", value); }

/// The reference graph, with the model's own name for each value that has one.
Graph named_graph(const ReferenceGraph& reference, const ModelParts& model,
                  const std::vector<Id>& outputs) {
  const Graph& graph = reference.graph;
  std::vector<Input> inputs = graph.inputs();
  std::vector<Step> steps = graph.steps();
  std::unordered_map<const HostTensor*, std::string> constants;
  for (const auto& [name, constant] : model.definition.body.constants)
    constants[constant.values.get()] = name;
  for (Input& input : inputs) {
    if (!input.is_constant) continue;
    const auto own = constants.extract(input.values().get());
    input.name = own                               ? own.mapped()
                 : input.id == reference.undecided ? std::string(undecided_name)
                                                   : inner_name(input.id);
  }
  for (Step& step : steps) step.name.clear();
  for (Id spare = graph.value_count();
       const auto& [name, type, value, true_values] : reference.outputs) {
    if (model.tensor(name)) continue;
    const int maker = graph.maker_of(value);
    if (maker > 0 && steps[maker - 1].name.empty()) {
      Step& step = steps[maker - 1];
      step.name = name;
      if ((dtype_for(type) == DType::float32 && type != ElementType::float32) ||
          is_storage_type(type))
        step.source.value().type = type;
    } else {
      // A branch or a function may hand on a value that has a name already.
      steps.push_back({"reshape",
                       {value},
                       {{"shape", Value::list_of(graph.spec_of(value).shape)}},
                       name,
                       spare++});
      steps.back().source = {name, "Identity", type, true};
    }
  }
  for (Step& step : steps) {
    if (step.name.empty()) step.name = inner_name(step.result);
  }
  return {std::move(inputs), std::move(steps), outputs};
}

ByName<Label> labels_of(const ModelParts& model) {
  const lowering::Body& body = model.definition.body;
  ByName<Label> labels;
  for (const Input& input : model.inputs) labels[input.name];
  for (const auto& [name, constant] : body.constants) labels[name];
  for (std::int64_t number = 1; const Node& node : body.nodes) {
    for (const std::string& name : node.outputs) labels[name] = {number, node.op, node.name};
    ++number;
  }
  labels.erase("");
  return labels;
}

/// Whether every guard holds, wherever in their ranges the engine's values lie.
bool is_defined(const Graph& guarded, const Trace& trace) {
  const std::vector<Listed> none_seen(guarded.value_count());
  Propagation ranges(guarded, none_seen, trace.promises, trace.rewriting, builtin_entries());
  for (const Step& step : guarded.steps()) ranges.carry(step);
  return std::ranges::none_of(guarded.outputs(),
                              [&](Id guard) { return (*ranges.ranges_of(guard))[0].accepts(0); });
}

/// Throws Refused for a tensor that is not of that type, or has too few or too many bytes.
Constant tensor_in(const Dict& json, ElementType type) {
  const std::string& stated = json.at("dtype").as_string();
  const auto shape = decode<Dims>(json.at("shape"));
  const std::string bytes = from_base64(json.at("data").as_string());
  try {
    require(stated == name_of(type), "got {}, wanted {}", printable(stated), name_of(type));
    return lowering::decode_constant(bytes, type, shape);
  } catch (const InvalidArgument& error) {
    throw Refused(Refusal::Reason::malformed, error.what());
  }
}

/// The checker sees only the nearest `int32` of each. Throws Refused for a difference.
void compare_wide_integers(const Constant& got, const ModelValue& wanted) {
  if (!wanted.true_values || got.values->dtype() != DType::int32 ||
      got.values->elements() != std::ssize(*wanted.true_values))
    return;
  for (std::int64_t i = 0; i < got.values->elements(); ++i) {
    const lowering::Wide value = got.true_values ? (*got.true_values)[i] : got.values->at(i);
    if (value != (*wanted.true_values)[i])
      throw Refused(Refusal::Reason::wrong_value,
                    fmt::format("at element {} got {:.0f}, wanted {:.0f}", i, value,
                                (*wanted.true_values)[i]));
  }
}

Trace blank_trace(const Declaration& declared) {
  return {.promises = declared.info.promises,
          .steps = {{}},
          .rewriting = Rewriting{declared.models->rtol, declared.declares_accumulator}};
}

}  // namespace

const OnnxModel& ModelAdapter::model_of(const Case& test_case) {
  if (stated_ != test_case.model) {
    stated_ = nullptr;
    without_functions_.reset();
    model_.emplace(*test_case.model);
    stated_ = test_case.model;
  }
  return *model_;
}

std::optional<Case> ModelAdapter::interpret(const Case& test_case, std::size_t number) {
  const ReferenceGraph* reference =
      test_case.model ? model_of(test_case).reference(number) : nullptr;
  if (reference == nullptr) return std::nullopt;
  const ModelParts& parts = model_->parts();
  Case meaning{test_case.name,
               test_case.note,
               test_case.settings,
               named_graph(*reference, parts, {}),
               {stated_answers(test_case)},
               test_case.is_network,
               test_case.model};
  meaning.labels = std::make_shared<ByName<Label>>(labels_of(parts));
  for (const std::string& output : outputs_of(parts)) {
    meaning.outputs[output] = output;
    // A case that holds its own nodes is run only as it is written, so that its file shows the
    // fault.
    if (!model_->file().empty()) meaning.graph.add_output(meaning.graph.id_of(output));
  }
  return meaning;
}

std::string ModelAdapter::objection(const Case& test_case) {
  if (!test_case.model) return "it takes ONNX models, and no steps";
  const OnnxModel& model = model_of(test_case);
  const ReferenceGraph& reference = *model.reference();
  const std::int64_t opset = model.parts().definition.opset;
  const ModelSupport& support = *model_support();
  if (opset < support.opsets[0] || opset > support.opsets[1])
    return fmt::format("it lacks opset {}", opset);
  for (const auto& [name, node] : reference.sources) {
    if (lowering::is_known(model.parts().definition, node.op) && !support.has_op(node.op))
      return "it lacks " + node.op;
    if (lowering::is_random(node.op)) return fmt::format("the node {} is random", quote(name));
  }
  const lowering::Body& body = model.parts().definition.body;
  for (const Port& port : body.inputs) {
    if (is_storage_type(port.type)) return fmt::format("it cannot be given {}", name_of(port.type));
  }
  for (const Port& port : body.outputs) {
    const ElementType type = model.value(port.name).type;
    if (is_storage_type(type)) return fmt::format("it cannot give {}", name_of(type));
  }
  // Deep in a network, ranges are too wide to tell. Its guards have held on our own engine.
  const bool is_in_doubt =
      model.file().empty() && !reference.guards.empty() &&
      !is_defined(named_graph(reference, model.parts(), reference.guards), blank_trace(declared()));
  return is_in_doubt ? "ONNX may leave a result of the model undefined" : "";
}

Dict ModelAdapter::request_for(const Case& test_case, const ModelParts& parts,
                               const Names& outputs) {
  const auto head = [](const std::string& name, ElementType type, const Shape& shape) -> Dict {
    return {{"name", name}, {"dtype", name_of(type)}, {"shape", Value::list_of(shape)}};
  };
  const Value* optimises = test_case.settings.find(optimiser_setting);
  return {{"settings", adapter_->settings_for(test_case)},
          {"optimise", optimises == nullptr || optimises->as_bool()},
          {"inputs",
           collect<Value>(parts.inputs,
                          [&](const Input& input) {
                            const Constant tensor = parts.tensor(input.name).value();
                            return head(input.name, tensor.type, input.spec.shape)
                                .overlaid({{"data", to_base64(lowering::encode_constant(tensor))}});
                          })},
          {"outputs", collect<Value>(outputs, [&](const std::string& name) {
             const ModelValue& output = model_->value(name);
             return head(name, output.type, model_->reference()->graph.spec_of(output.value).shape);
           })}};
}

ModelAdapter::SentModel ModelAdapter::whole_model(const Names& outputs) const {
  const std::string& file = model_->file();
  if (file.empty()) return {model_->serialised(model_->parts())};
  const auto more = std::span(outputs).subspan(model_->parts().definition.body.outputs.size());
  if (more.empty()) return {.members = {{"file", std::filesystem::absolute(file).string()}}};
  const auto ports =
      collect<Port>(more, [&](const std::string& name) { return model_->port_for(name); });
  using enum exporting::ExternalData;
  const bool finds_data = model_support()->external_data;
  if (!finds_data && external_bytes_of(model_->parts().definition) > INT32_MAX) {
    throw Refused(Refusal::Reason::unsupported,
                  "the model is above 2 GiB, and its adapter does not declare external_data");
  }
  auto [bytes, folder] =
      exporting::with_outputs(file, ports, finds_data ? left_in_files : taken_in);
  return {std::move(bytes), folder.empty() ? Dict() : Dict{{"folder", folder}}};
}

ModelParts ModelAdapter::cut_for(const Case& part) {
  if (!without_functions_) without_functions_ = model_->without_functions();
  ModelParts cut = *without_functions_;
  for (const Input& input : part.graph.inputs()) {
    const std::optional<Constant> own = cut.tensor(input.name);
    if (part.is_internal(input.id) || (own && own->values == input.values())) continue;
    const ElementType type = own ? own->type : model_->value(input.name).type;
    cut.set_tensor(input.name, {type, held_as(type, input.values())}, input.is_constant);
  }
  cut.definition.body.outputs = {{part.graph.steps().back().name}};
  cut.prune();
  return cut;
}

ModelAdapter::Reply ModelAdapter::send(const Case& test_case, const ModelParts& parts,
                                       const Names& outputs, const SentModel& model) {
  Adapter& adapter = adapter_->running();
  Reply reply;
  reply.refusal = attempt([&] {
    Dict request = Dict{{"call", "model"}, {"seconds", 0}}
                       .overlaid(model.members)
                       .overlaid(request_for(test_case, parts, outputs));
    const bool is_raw = model_support()->raw_bytes && model.bytes.size() >= least_raw_bytes;
    if (is_raw) {
      request.set("model_bytes", model.bytes.size());
    } else if (!model.bytes.empty()) {
      request.set("model", to_base64(model.bytes));
    }
    std::int64_t bytes = 0;
    for (const std::string& name : outputs)
      bytes += 2 * model_->reference()->graph.spec_of(model_->value(name).value).bytes();
    const Dict json = adapter.ask(request, 4 * bytes, is_raw ? model.bytes : std::string_view());
    adapter.read_reply(request, [&] {
      if (const Value* error = json.find("error")) {
        const auto [reason, message] = refusal_from(error->as_dict());
        // It declares no limit that it could be held to.
        throw Refused(reason == Refusal::Reason::limit ? Refusal::Reason::unsupported : reason,
                      message);
      }
      const List& given = json.at("outputs").as_list();
      require(given.size() == outputs.size(), "it has {} outputs, not {}", given.size(),
              outputs.size());
      for (std::size_t i = 0; i < given.size(); ++i) {
        const ModelValue& wanted = model_->value(outputs[i]);
        const Constant got = tensor_in(given[i].as_dict(), wanted.type);
        compare_wide_integers(got, wanted);
        reply.outputs.push_back(got.values);
      }
      if (request.at("seconds") == Value(0)) return;
      reply.milliseconds = decode<std::vector<double>>(json.at("milliseconds"));
      require(reply.milliseconds.size() >= 2, "it has fewer than two times");
    });
  });
  return reply;
}

ByName<Constant> ModelAdapter::unknown_results(const std::string& path, const ModelParts& parts) {
  const Names names = lowering::unknown_results(parts.definition);
  Dict request = request_for({}, parts, {})
                     .overlaid({{"call", "model"},
                                {"seconds", 0},
                                {"model", to_base64(exporting::with_only_outputs(path, names))}});
  request.set("outputs", collect<Value>(names, [](const std::string& name) {
                return Dict{{"name", name}};
              }));
  Adapter& adapter = adapter_->running();
  ByName<Constant> results;
  const std::optional<Refusal> refusal = attempt([&] {
    const Dict reply = adapter.ask(request, INT32_MAX);
    adapter.read_reply(request, [&] {
      if (const Value* error = reply.find("error")) {
        const auto [reason, message] = refusal_from(error->as_dict());
        throw Refused(reason, message);
      }
      const List& given = reply.at("outputs").as_list();
      require(given.size() == names.size(), "it has {} outputs, not {}", given.size(),
              names.size());
      for (std::size_t i = 0; i < names.size(); ++i) {
        const auto type = decode<ElementType>(given[i].as_dict().at("dtype"));
        results[names[i]] = tensor_in(given[i].as_dict(), type);
      }
    });
  });
  if (refusal)
    throw InvalidArgument(
        fmt::format("{} cannot run it either: {}", printable(name()), printable(refusal->message)));
  return results;
}

ModelAdapter::Reply ModelAdapter::run_model(const Case& test_case, double seconds,
                                            const std::string& bytes) {
  const ModelParts& parts = model_of(test_case).parts();
  SentModel model = bytes.empty() ? whole_model(outputs_of(parts)) : SentModel{bytes};
  model.members.set("seconds", seconds);
  return send(test_case, parts, outputs_of(parts), model);
}

Trace ModelAdapter::run(const Case& test_case, const StepObserver& observer) {
  const Graph& graph = test_case.graph;
  Trace trace = blank_trace(declared());
  trace.values.resize(graph.value_count());
  if (const std::string why = objection(test_case); !why.empty()) {
    trace.steps[0].refusal = {Refusal::Reason::unsupported, why};
    return trace;
  }

  const bool is_part = test_case.outputs.empty();
  const ModelParts parts = is_part ? cut_for(test_case) : model_->parts();
  Names wanted = outputs_of(parts);
  const std::size_t own_outputs = wanted.size();
  if (!is_part && !model_->file().empty()) {
    // What is constant is folded away, and stays so.
    const std::set<std::string> varying = parts.varying_values();
    // An engine need not compute a result that nothing takes, such as a Dropout's mask.
    std::set<std::string> used;
    for (const Node& node : parts.definition.body.nodes) used.merge(lowering::uses_of(node));
    const std::set<Id> kept(graph.outputs().begin(), graph.outputs().end());
    for (const Step& step : graph.steps()) {
      if (!varying.contains(step.name) || !used.contains(step.name) ||
          test_case.outputs.contains(step.name) || is_storage_type(model_->value(step.name).type))
        continue;
      trace.exposable.push_back(step.result);
      if (kept.empty() || kept.contains(step.result)) wanted.push_back(step.name);
    }
  }
  SentModel model;
  try {
    model = is_part ? SentModel{model_->serialised(parts)} : whole_model(wanted);
  } catch (const Refused& error) {
    trace.steps[0].refusal = {error.reason, error.what()};
    return trace;
  }
  observer(0);
  Reply reply = send(test_case, parts, wanted, model);

  for (const Input& input : graph.inputs()) {
    if (const std::optional<Constant> given = parts.tensor(input.name);
        given && !test_case.is_internal(input.id))
      trace.values[input.id] = given->values;
  }
  for (std::size_t i = 0; i < reply.outputs.size(); ++i)
    trace.values[graph.id_of(wanted[i])] = reply.outputs[i];
  if (!reply.refusal) {
    trace.steps.resize(graph.steps().size() + 1);
  } else if (reply.refusal->reason >= Refusal::Reason::malformed) {
    trace.steps.resize(graph.maker_of(graph.id_of(wanted[reply.outputs.size()])) + 1);
  } else if (is_part || (wanted.size() > own_outputs && !run_model(test_case).refusal)) {
    reply.refusal = {Refusal::Reason::unsupported,
                     "it refuses the model once values are exposed: " + reply.refusal->message};
  } else if (reply.refusal->reason != Refusal::Reason::crash && model_->may_be_invalid()) {
    reply.refusal = {Refusal::Reason::unsupported,
                     "by one interpretation of ONNX, the model is invalid"};
  }
  trace.steps.back().refusal = reply.refusal;
  return trace;
}

void ModelAdapter::explain(Finding& finding, const Case& test_case, const Recurs& recurs) {
  // The engine differs from another one, and not from the reference.
  if (finding.nodes.empty()) return;
  if (model_support()->optimiser)
    finding.needs_optimiser = !recurs({{std::string(optimiser_setting), false}});
  const OnnxModel& model = model_of(test_case);
  const std::vector<Node>& nodes = model.nodes();
  if (!model.file().empty()) {
    if (finding.step == 0)
      std::tie(finding.op, finding.nodes) = std::pair("Model", Names{test_case.name});
    return;
  }

  finding.nodes = collect<std::string>(nodes, &Node::name);
  finding.op = join(collect<std::string>(nodes, &Node::op), "+");
  finding.paths = traits_of(model);
  if (finding.needs_optimiser == true) finding.paths.emplace_back(optimiser_setting);
  const ModelParts& parts = model.parts();
  std::int64_t bytes = 0;
  for (const Input& input : parts.inputs) bytes += input.spec.bytes();
  if (bytes > most_bytes_in_a_script || language().empty()) return;
  const std::string comment = fmt::format(
      "{}\n{}{}{}", printable(declared().info.device),
      finding.node.empty() ? "" : printable(finding.node) + ": ", printable(finding.message),
      finding.needs_optimiser == true ? "\nIt is right without the optimiser." : "");
  Adapter& adapter = adapter_->running();
  attempt([&] {
    const Dict request = Dict{{"call", "script"}, {"comment", comment}}.overlaid(
        request_for(test_case, parts, outputs_of(parts)));
    finding.snippet = adapter.ask(request).at("code").as_string();
  });
}

}  // namespace lockstep::fuzz
