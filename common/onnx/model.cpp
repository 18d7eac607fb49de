#include <lockstep/model.h>

#include <lockstep/cpu.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/onnx/importer.h"
#include "common/onnx/stages.h"

namespace lockstep {
namespace {

using lowering::Body;
using lowering::Definition;
using lowering::Node;

void for_each_node(const Body& body, const std::function<void(const Node&)>& visit) {
  for (const Node& node : body.nodes) {
    visit(node);
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.body) for_each_node(*attribute.body, visit);
    }
  }
}

void for_each_node(const Definition& model, const std::function<void(const Node&)>& visit) {
  for_each_node(model.body, visit);
  for (const auto& [op, function] : model.functions) for_each_node(function.body, visit);
}

/// Whether a constant of the body keeps an `If` from ever taking that branch.
bool is_ruled_out(const Body& body, const Node& node, const std::string& branch) {
  if (node.op != "If" || node.inputs.empty() || !body.constants.contains(node.inputs[0]) ||
      std::ranges::count(body.inputs, node.inputs[0], &Port::name) > 0)
    return false;
  const Graph::Listed& condition = body.constants.at(node.inputs[0]).values;
  return condition && condition->elements() == 1 &&
         branch == (condition->at(0) != 0 ? "else_branch" : "then_branch");
}

/// Leaves out the functions that nothing calls, and the branches that are ruled out.
void for_each_reachable_node(const Definition& model,
                             const std::function<void(const Node&)>& visit) {
  std::set<std::string> called;
  for (std::vector<const Body*> bodies{&model.body}; !bodies.empty();) {
    const Body& body = *bodies.back();
    bodies.pop_back();
    for (const Node& node : body.nodes) {
      visit(node);
      if (model.functions.contains(node.op) && called.insert(node.op).second)
        bodies.push_back(&model.functions.at(node.op).body);
      for (const auto& [name, attribute] : node.attributes) {
        if (attribute.body && !is_ruled_out(body, node, name))
          bodies.push_back(attribute.body.get());
      }
    }
  }
}

}  // namespace

std::optional<Shape> Port::fixed_shape() const {
  if (!axes || !std::ranges::all_of(*axes, [](const Axis& axis) { return axis.size.has_value(); }))
    return std::nullopt;
  return collect<std::int64_t>(*axes, [](const Axis& axis) { return axis.size.value_or(0); });
}

std::string to_string(const Port& port) {
  const auto text_of = [](const Port::Axis& axis) {
    return axis.size ? std::to_string(*axis.size) : axis.name.empty() ? "?" : axis.name;
  };
  return fmt::format("{}[{}]", name_of(port.type),
                     port.axes ? join(collect<std::string>(*port.axes, text_of), ",") : "...");
}

Model::Model(const std::string& path)
    : Model(std::make_shared<Definition>(
          lowering::load_definition(path, lowering::NarrowWeights::packed))) {}

Model Model::from_bytes(std::string_view bytes, const std::string& folder) {
  return Model(std::make_shared<Definition>(
      lowering::read_definition(bytes, {folder}, lowering::NarrowWeights::packed)));
}

std::vector<Port> Model::inputs() const {
  std::vector<Port> ports = definition_->body.inputs;
  std::erase_if(ports,
                [&](const Port& port) { return definition_->body.constants.contains(port.name); });
  return ports;
}

const std::vector<Port>& Model::all_inputs() const { return definition_->body.inputs; }
const std::vector<Port>& Model::outputs() const { return definition_->body.outputs; }
std::int64_t Model::opset() const { return definition_->opset; }

std::map<std::string, std::int64_t> Model::ops() const {
  std::map<std::string, std::int64_t> counts;
  for_each_node(*definition_, [&](const Node& node) { ++counts[node.op]; });
  return counts;
}

std::set<std::string> Model::lacks() const {
  std::set<std::string> lacking = definition_->lacking_types;
  if (opset() > lowering::newest_opset) lacking.insert(fmt::format("opset {}", opset()));
  for_each_reachable_node(*definition_, [&](const Node& node) {
    const auto is_given = [&](const std::string& name) {
      return definition_->given.contains(name);
    };
    if (!lowering::is_known(*definition_, node.op) && std::ranges::none_of(node.outputs, is_given))
      lacking.insert(node.op);
    if (node.op != "Cast" || !node.attributes.contains("to")) return;
    const lowering::Attribute& to = node.attributes.at("to");
    for (const std::int64_t type : to.integers) {
      if (to.reference.empty() && !lowering::type_numbered(type))
        lacking.insert(lowering::lacking_type(type));
    }
  });
  return lacking;
}

std::vector<std::string> Model::files() const {
  return {definition_->files.begin(), definition_->files.end()};
}

ModelGraph Model::import(Place folder, const std::vector<Graph::Input>& inputs,
                         const InputReader& read, IdleNodes idle) const {
  const std::set<std::string> lacking = lacks();
  require(lacking.empty(), "the model needs what lockstep lacks: {}", printable(join(lacking)));
  // A GPU may round a quotient down, or hold it as a half, and so change a length.
  const std::shared_ptr<Engine> exact =
      folder->info().name == "cpu" ? folder->shared_from_this() : make_cpu_engine();
  return lowering::import_graph(*definition_, *exact, inputs, read, idle, lowering::Doubles::kept);
}

bool Model::Stage::is_ready_for(const NamedTensors& inputs) const {
  return specs.size() == inputs.size() && std::ranges::all_of(inputs, [&](const auto& named) {
           const auto& [name, tensor] = named;
           return &tensor.engine() == engine.get() && specs.contains(name) &&
                  specs.at(name) == tensor.spec() &&
                  (!imported.deciding.contains(name) ||
                   *imported.deciding.at(name) == tensor.read());
         });
}

NamedTensors Model::Stage::run(const NamedTensors& inputs, const CompileOptions& options) {
  const bool is_reused = is_ready_for(inputs);
  if (!is_reused) {
    Engine& place = inputs.begin()->second.engine();
    *this = {definition};
    std::vector<Graph::Input> given;
    for (const auto& [name, tensor] : inputs) {
      given.push_back({name, tensor.spec()});
      specs[name] = tensor.spec();
    }
    imported = Model(definition).import(place, given, [&](const std::string& name) {
      return std::make_shared<HostTensor>(inputs.at(name).read());
    });
    compiled = compile(imported.graph, place, options);
    engine = place.shared_from_this();
  }
  const NamedTensors results = compiled(inputs);
  const auto result = [&](Graph::Id id) { return results.at(imported.graph.name_of(id)); };
  if (is_reused && std::ranges::any_of(imported.size_guards, [&](Graph::Id guard) {
        return result(guard).read().at(0) == 0;
      })) {
    engine = nullptr;
    return run(inputs, options);
  }
  imported.check_guards([&](Graph::Id guard) { return result(guard).read(); });
  NamedTensors named;
  for (const ModelGraph::Output& output : imported.outputs) {
    require(!output.true_values, "the output {} needs {}, and a tensor holds only 32 bits",
            quote(output.name), name_of(output.type));
    named[output.name] = result(output.value);
  }
  return named;
}

NamedTensors Model::operator()(const NamedTensors& inputs) {
  require(!inputs.empty(), "a model needs an input, to know its engine");
  if (stages_.empty()) {
    std::optional<lowering::Stages> parts =
        lacks().empty() ? lowering::stages_of(*definition_) : std::nullopt;
    stages_.push_back({parts ? std::make_shared<Definition>(std::move(parts->head)) : definition_});
    if (parts) stages_.push_back({std::make_shared<Definition>(std::move(parts->tail))});
  }
  Stage& head = stages_[0];
  NamedTensors values = head.run(inputs, options_);
  if (stages_.size() == 1) return values;

  Stage& tail = stages_[1];
  if (!tail.engine) {
    auto typed = std::make_shared<Definition>(*tail.definition);
    for (const ModelGraph::Output& output : head.imported.outputs)
      std::ranges::find(typed->body.inputs, output.name, &Port::name)->type = output.type;
    tail = {typed};
  }
  for (const Port& port : tail.definition->body.inputs) {
    if (inputs.contains(port.name)) values[port.name] = inputs.at(port.name);
  }
  return tail.run(values, options_);
}

Tensor Model::operator()(const Tensor& input) {
  require(inputs().size() == 1 && outputs().size() == 1,
          "the model has {} inputs and {} outputs, so they go by name", inputs().size(),
          outputs().size());
  return (*this)(NamedTensors{{inputs()[0].name, input}}).begin()->second;
}

}  // namespace lockstep
