#include <set>

#include "fuzz/onnx/judge/trial.h"
#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// A fault that needs more elements than this is one of a kernel for large tensors.
constexpr std::int64_t most_in_a_small_tensor = 256;

/// Their ops are never without them.
const std::set<std::string_view> needed_attributes{"blocksize",   "else_branch",  "equation",
                                                   "hidden_size", "kernel_shape", "num_groups",
                                                   "size",        "then_branch",  "to"};

bool has_negative(const Value& json) {
  return json.is<List>() ? std::ranges::any_of(json.as_list(), has_negative)
                         : json.is<double>() && json.as_number() < 0;
}

}  // namespace

Names traits_of(const Case& test_case, const Specimen& specimen) {
  const ModelForm& model = test_case.model.value();
  std::set<std::string> traits;
  const auto note = [&](bool holds, std::string trait) {
    if (holds) traits.insert(std::move(trait));
  };
  note(!model.dynamic.empty(), "dynamic");
  note(model.outputs.size() > 1, "outputs");
  for (const ModelValue& value : specimen.transcript().outputs)
    note(specimen.transcript().graph.spec_of(value.value).shape.elements() == 0, "empty");

  for (const ModelNode& node : model.nodes) {
    for (const auto& [name, json] : node.attrs) {
      if (needed_attributes.contains(name)) continue;
      const std::string key = node.op + "." + name;
      note(true, json.is<std::string>() ? key + "=" + json.as_string() : key);
      note(has_negative(json), key + "<0");
    }
    note(node.out.size() > 1, node.op + ".outputs");
    for (std::size_t i = 0; i < node.in.size(); ++i) {
      const std::string key = fmt::format("{}.{}", node.op, i);
      note(i >= 2 && !node.in[i].empty(), key);
      const auto tensor = std::ranges::find(test_case.graph.inputs(), node.in[i], &Input::name);
      if (tensor == test_case.graph.inputs().end()) continue;
      const Shape& shape = tensor->spec.shape;
      const ElementType type = type_in(model, *tensor);
      const bool is_constant = std::ranges::count(model.constants, tensor->name) > 0;
      note(is_constant == (i == 0), key + (is_constant ? "=constant" : "=run_time"));
      note(takes_any_rank(node.op, i) && shape.rank() < 2,
           key + (shape.rank() == 0 ? "=scalar" : "=vector"));
      note(type != ElementType::float32 && (i == 0 || type != ElementType::int64),
           std::string(name_of(type)));
      note(shape.elements() == 0, "empty");
      note(shape.elements() > most_in_a_small_tensor, "large");
      note(type == ElementType::int64 && i > 0 && !takes_any_rank(node.op, i) &&
               std::ranges::any_of(tensor->values()->values<std::int32_t>(),
                                   [](auto x) { return x < 0; }),
           key + "<0");
    }
  }
  return {traits.begin(), traits.end()};
}

}  // namespace lockstep::fuzz
