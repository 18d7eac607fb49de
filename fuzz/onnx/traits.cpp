#include "fuzz/onnx/model.h"

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

/// A fault that needs more elements than this is one of a kernel for large tensors.
constexpr std::int64_t most_in_a_small_tensor = 256;
/// Shrinking tries the values from 1 to 9, and then rounds the others to eighths.
constexpr double largest_plain_value = 10;
constexpr double smallest_plain_value = 0.125;

/// Their ops are never without them.
const std::set<std::string_view> needed_attributes{"blocksize",   "else_branch",  "equation",
                                                   "hidden_size", "kernel_shape", "num_groups",
                                                   "size",        "then_branch",  "to"};

bool has_element(const HostTensor& tensor, const std::function<bool(double)>& holds) {
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    if (holds(tensor.at(i))) return true;
  }
  return false;
}

class Traits {
 public:
  explicit Traits(const OnnxModel& model) : parts_(model.parts()) {
    const lowering::Body& body = parts_.definition.body;
    note(!std::ranges::all_of(body.inputs,
                              [](const Port& port) { return port.fixed_shape().has_value(); }),
         "dynamic");
    note(body.outputs.size() > 1, "outputs");
    for (const ModelValue& value : model.reference()->outputs)
      note(model.reference()->graph.spec_of(value.value).shape.elements() == 0, "empty");
    const auto is_one = [&](const std::string& name, int from_end) {
      const std::optional<Constant> given = parts_.tensor(name);
      const Shape shape = given ? given->values->shape()
                                : model.reference()->graph.spec_of(model.value(name).value).shape;
      return shape.rank() < from_end || shape[shape.rank() - from_end] == 1;
    };
    for (const Node& node : body.nodes) {
      note(node.op == "Resize" && is_one(node.inputs[0], 2), "one_row");
      note(node.op.starts_with('Q') && is_one(node.outputs[0], 1), "one_column");
      note(node.outputs.size() > 1, node.op + ".outputs");
      // These three flattened their input before opset 13.
      note(node.op.ends_with("max") && parts_.definition.opset < 13, node.op + ".opset<13");
      for (const auto& [name, attribute] : node.attributes) {
        if (!needed_attributes.contains(name)) add_attribute(node.op + "." + name, attribute);
      }
      for (std::size_t i = 0; i < node.inputs.size(); ++i) add_input(node, i);
    }
  }

  std::set<std::string> found;

 private:
  void note(bool holds, std::string trait) {
    if (holds) found.insert(std::move(trait));
  }

  void add_attribute(const std::string& key, const lowering::Attribute& attribute) {
    const auto is_negative = [](auto x) { return x < 0; };
    found.insert(attribute.is_list || attribute.texts.empty() ? key
                                                              : key + "=" + attribute.texts[0]);
    note(std::ranges::any_of(attribute.integers, is_negative) ||
             std::ranges::any_of(attribute.numbers, is_negative),
         key + "<0");
  }

  void add_input(const Node& node, std::size_t i) {
    const std::string key = fmt::format("{}.{}", node.op, i);
    note(i >= 2 && !node.inputs[i].empty(), key);
    const std::optional<Constant> tensor = parts_.tensor(node.inputs[i]);
    if (!tensor) return;
    const HostTensor& values = *tensor->values;
    const int rank = values.shape().rank();
    const bool is_constant = parts_.is_constant(node.inputs[i]);
    const bool is_data = takes_any_rank(node.op, i);
    note(is_constant == (i == 0), key + (is_constant ? "=constant" : "=run_time"));
    note((is_data || node.op == "Einsum") && rank != 2, key + (rank == 0   ? "=scalar"
                                                               : rank == 1 ? "=vector"
                                                                           : "=batch"));
    note(rank >= 2 && values.shape()[rank - 2] > values.shape()[rank - 1], key + "=tall");
    note(i == 1 && node.op.ends_with("izeLinear") && values.elements() > 1, key + "=per_axis");
    const std::optional<Constant> first = parts_.tensor(node.inputs[0]);
    note(node.op == "OneHot" && i == 1 && first &&
             has_element(*first->values,
                         [&](double x) { return x >= values.at(0) || -x > values.at(0); }),
         "OneHot.0>=depth");
    note(tensor->type != ElementType::float32 && (i == 0 || tensor->type != ElementType::int64),
         std::string(name_of(tensor->type)));
    note(values.elements() == 0, "empty");
    note(values.elements() > most_in_a_small_tensor, "large");
    note(tensor->type == ElementType::int64 && i > 0 && !is_data &&
             has_element(values, [](double x) { return x < 0; }),
         key + "<0");
    if (values.dtype() == DType::boolean || (values.dtype() == DType::int32 && !is_data && i > 0))
      return;
    note(has_element(values, [](double x) { return !std::isfinite(x); }), "special_values");
    const double largest = values.dtype() == DType::int32 ? 256 : largest_plain_value;
    note(has_element(values, [&](double x) { return std::isfinite(x) && std::abs(x) > largest; }),
         "large_values");
    note(has_element(values, [](double x) { return x != 0 && std::abs(x) < smallest_plain_value; }),
         "small_values");
  }

  const ModelParts& parts_;
};

}  // namespace

Names traits_of(const OnnxModel& model) {
  const std::set<std::string> found = Traits(model).found;
  return {found.begin(), found.end()};
}

}  // namespace lockstep::fuzz
