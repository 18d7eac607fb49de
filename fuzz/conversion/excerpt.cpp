#include "fuzz/conversion/excerpt.h"

#include "common/base/text.h"
#include "common/onnx/export/files.h"

namespace lockstep::fuzz {
namespace {

/// One model, cut down to a part, with nodes at its ends that lead to and from the original's
/// forms.
class PartWriter {
 public:
  explicit PartWriter(const ModelRun& run) : run_(run), parts_(run.parts()) {
    parts_.definition.body.inputs.clear();
    parts_.inputs.clear();
  }

  void add_input(const std::string& name, const Constant& values) {
    parts_.set_tensor(name, values, false);
  }

  /// Has a value of the model come from the input of that name.
  void feed(Id value, std::string from, const ElementOrder& order, bool is_quantised) {
    const ModelRun::Value& own = run_[value];
    for (Node& node : nodes()) std::ranges::replace(node.outputs, own.name, own.name + " (unused)");
    from = reordered(from, parts_.tensor(from)->values->shape(), order, own.tensor.shape());
    if (is_quantised) {
      add("QuantizeLinear", with_levels(from, own), {}, own.name);
      // It stands for the node that wrote the levels, which may be the culprit.
      nodes().back().name = own.node->name;
    } else {
      add("Cast", {from}, cast_to(own.type), own.name);
    }
  }

  /// An input of the model that has not been fed keeps its values, as a constant.
  void freeze_inputs() {
    for (const Input& input : run_.parts().inputs) {
      const auto gives_it = [&](const Node& node) { return node.outputs[0] == input.name; };
      if (std::ranges::none_of(nodes(), gives_it))
        parts_.set_tensor(input.name, run_.parts().tensor(input.name).value(), true);
    }
  }

  /// Shapes that were computed from values outside the part become constants.
  void freeze_shapes() {
    for (Id id = 0; id < run_.graph().value_count(); ++id) {
      const ModelRun::Value& value = run_[id];
      if (value.node == nullptr || (value.node->op != "Shape" && value.node->op != "Size"))
        continue;
      parts_.set_tensor(value.name, {value.type, std::make_shared<HostTensor>(value.tensor.read())},
                        true);
    }
  }

  std::string finish(Id value, const ElementOrder& order, bool is_quantised, const Shape& shape,
                     ElementType type) {
    freeze_inputs();
    freeze_shapes();
    std::string from = run_[value].name;
    if (is_quantised) from = add("DequantizeLinear", with_levels(from, run_[value]));
    add("Cast", {reordered(from, run_[value].tensor.shape(), order, shape)}, cast_to(type),
        output_name);
    lowering::Body& body = parts_.definition.body;
    body.outputs = {{output_name, type, std::vector<Port::Axis>(shape.rank())}};
    // Both models take every input, though only one may need it.
    const std::vector<Port> ports = body.inputs;
    parts_.prune();
    body.inputs = ports;
    return exporting::serialised(body, parts_.definition.opset);
  }

 private:
  static constexpr const char* output_name = "stretch result";

  std::vector<Node>& nodes() { return parts_.definition.body.nodes; }
  std::string fresh_name() { return fmt::format("stretch edge {}", ++names_); }

  static lowering::Attributes cast_to(ElementType type) {
    return {{"to", {.integers = {lowering::number_of_type(type)}}}};
  }

  std::string add(const std::string& op, const Names& inputs,
                  const lowering::Attributes& attributes = {}, std::string result = "") {
    const std::string name = fresh_name();
    if (result.empty()) result = name;
    nodes().push_back({name, op, inputs, {result}, attributes});
    return result;
  }

  std::string constant(const std::vector<double>& values, ElementType type, const Shape& shape) {
    std::string name = fresh_name();
    parts_.set_tensor(name, lowering::constant_from(values, type, shape), true);
    return name;
  }

  Names with_levels(const std::string& x, const ModelRun::Value& levels) {
    return {x, constant({levels.quantisation->scale}, ElementType::float32, {}),
            constant({levels.quantisation->zero}, levels.type, {})};
  }

  std::string reordered(std::string x, const Shape& given, const ElementOrder& order,
                        const Shape& shape) {
    const auto reshaped = [&](const Dims& sizes) {
      return add("Reshape", {x, constant({sizes.begin(), sizes.end()}, ElementType::int64,
                                         {std::ssize(sizes)})});
    };
    if (!order.is_same())
      x = add("Transpose", {reshaped(order.sizes)},
              {{"perm", {.integers = order.perm, .is_list = true}}});
    return order.is_same() && given == shape ? x : reshaped(shape);
  }

  const ModelRun& run_;
  ModelParts parts_;
  int names_ = 0;
};

/// Floats are passed in `float32`, which holds the values of each narrower type.
ElementType passed_type(ElementType type) {
  return is_narrow_float(type) ? ElementType::float32 : type;
}

}  // namespace

Excerpt::Excerpt(const ModelPair& models, const Stretch& stretch) {
  PartWriter first(models.original);
  PartWriter second(models.converted);
  std::set<Id> fed;
  for (const Match& operand : stretch.operands) {
    const std::string name = fmt::format("stretch_operand_{}", inputs.size());
    const Constant values{passed_type(models.original[operand.original].type),
                          std::make_shared<HostTensor>(operand.real_value(models))};
    inputs.emplace(name, values);
    first.add_input(name, values);
    second.add_input(name, values);
    if (fed.insert(operand.original).second) first.feed(operand.original, name, {}, false);
    second.feed(operand.converted, name, operand.order, operand.is_quantised);
  }
  const Match& result = stretch.result;
  const ModelRun::Value& wanted = models.original[result.original];
  const Shape& shape = wanted.tensor.shape();
  const Shape& own_shape = models.converted[result.converted].tensor.shape();
  const ElementType type = passed_type(wanted.type);
  original = first.finish(result.original, {}, false, shape, type);
  // A wrong shape is the finding, so it stays.
  const bool keeps_shape =
      own_shape.elements() != shape.elements() || (!result.is_slip && result.order.is_same());
  converted = second.finish(result.converted, result.order.inverse(), result.is_quantised,
                            keeps_shape ? own_shape : shape, type);
}

}  // namespace lockstep::fuzz
