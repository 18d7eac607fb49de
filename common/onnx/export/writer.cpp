#include "common/onnx/export/writer.h"

#include "common/base/text.h"

namespace lockstep {
namespace exporting {

std::string Writer::operator[](std::size_t position) const {
  const bool is_given = position < step_.operands.size() && step_.operands[position] != Graph::none;
  return is_given ? graph_.name_of(step_.operands[position]) : "";
}

Names Writer::operands() const {
  Names names;
  while (names.size() < step_.operands.size()) names.push_back((*this)[names.size()]);
  return names;
}

std::string Writer::fresh_name() const {
  return fmt::format("{}/{}", step_.name, body_.nodes.size() + body_.constants.size());
}

std::string Writer::node(std::string op, Names inputs, Attributes attributes) {
  std::string name = fresh_name();
  body_.nodes.push_back({name, std::move(op), std::move(inputs), {name}, std::move(attributes)});
  return name;
}

std::string Writer::node_of_two(std::string op, Names inputs, Attributes attributes,
                                std::string& first) {
  first = node(std::move(op), std::move(inputs), std::move(attributes));
  return body_.nodes.back().outputs.emplace_back(first + "b");
}

std::string Writer::constant(const lowering::Constant& values) {
  return body_.constants.emplace(fresh_name(), values).first->first;
}

std::string Writer::scalar(double value, ElementType type) {
  return constant(lowering::constant_from(std::array{value}, type, {}));
}

std::string Writer::list(const Dims& values) {
  return constant(lowering::constant_from([&](std::int64_t i) { return values[i]; },
                                          ElementType::int64, {std::ssize(values)}));
}

std::string Writer::cast(const std::string& x, ElementType type) {
  return node("Cast", {x}, {{"to", integer(lowering::number_of_type(type))}});
}

std::string Writer::reshaped(const std::string& x, const Dims& shape) {
  return node("Reshape", {x, list(shape)}, {{"allowzero", integer(1)}});
}

}  // namespace exporting

std::string encode_onnx(const Graph& graph) {
  using namespace exporting;
  const auto& table = table_of<Translations, add_elementwise, add_tensor_ops, add_layers>();
  require(graph.invalid_step() == 0, "an invalid step has no ONNX form");
  const auto port_of = [&](Graph::Id id) {
    const auto& [shape, dtype] = graph.spec_of(id);
    return Port{
        graph.name_of(id), type_for(dtype),
        collect<Port::Axis>(shape.dims(), [](std::int64_t size) { return Port::Axis{size}; })};
  };
  lowering::Body body{.outputs = collect<Port>(graph.results(), port_of)};
  require(!body.outputs.empty(), "a graph without results has no ONNX form");
  for (const Graph::Input& input : graph.inputs()) {
    if (input.source.index() == 0) {
      body.inputs.push_back(port_of(input.id));
    } else {
      body.constants[input.name] = {type_for(input.spec.dtype), input.values()};
    }
  }
  for (const Graph::Step& step : graph.steps()) {
    if (!step.computes()) continue;
    require(table.contains(step.op), "{} has no ONNX form", step.op);
    Writer writer(graph, step, body);
    const std::string result = table.at(step.op)(writer);
    if (body.nodes.empty() || body.nodes.back().outputs != Names{result} ||
        !result.starts_with(step.name + "/"))
      writer.node("Identity", {result});
    body.nodes.back().name = body.nodes.back().outputs[0] = step.name;
  }
  return serialised(body, opset);
}

}  // namespace lockstep
