#include "fuzz/precision/input_uses.h"

#include <cmath>

#include <lockstep/options.h>

namespace lockstep::fuzz {
namespace {

bool is_among(const Step& step, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, step.op) > 0;
}

bool moves_or_scales(const Step& step) {
  return is_among(
      step, {"cast", "reshape", "transpose", "slice", "concat", "pad", "tile", "broadcast_to",
             "reverse", "gather", "where", "neg", "abs", "add", "sub", "mul", "div", "matmul"});
}

bool compares(const Step& step, const Graph& graph) {
  return graph.spec_of(step.result).dtype == DType::boolean &&
         is_among(step,
                  {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "cast"});
}

void note_table(InputUses& uses, const HostTensor& table, std::int64_t axis) {
  const Shape& shape = table.shape();
  if (axis < 0) axis += shape.rank();
  uses.rows = shape[static_cast<int>(axis)];
  if (table.dtype() != DType::float32 || table.elements() == 0) return;
  std::int64_t stride = 1;
  for (int later = shape.rank() - 1; later > axis; --later) stride *= shape[later];
  const std::span<const float> values = table.values<float>();
  const auto largest = std::ranges::max_element(values, {}, [](float x) { return std::abs(x); });
  uses.largest_row = (largest - values.begin()) / stride % uses.rows;
}

}  // namespace

std::vector<bool> needed_for(const Graph& graph, std::span<const Id> values) {
  std::vector<bool> needed(graph.value_count());
  for (const Id value : values) needed[value] = true;
  for (std::size_t i = graph.steps().size(); i-- > 0;) {
    const Step& step = graph.steps()[i];
    for (const Id operand : step.operands) {
      if (operand != Graph::none && needed[step.result]) needed[operand] = true;
    }
  }
  return needed;
}

InputUses::InputUses(const Network& network, Id input) {
  const Graph& graph = network.graph;
  // A guard compares its input too, but makes no mask.
  std::vector<Id> outputs = graph.outputs();
  std::erase_if(outputs, [&](Id id) { return std::ranges::count(network.guards, id) > 0; });
  const std::vector<bool> needed = needed_for(graph, outputs);
  const auto constant = [&](Id id) {
    const auto found = std::ranges::find(graph.inputs(), id, &Input::id);
    return found == graph.inputs().end() || network.inputs.contains(id) ? nullptr : found->values();
  };

  std::set<Id> scaled{input};
  std::set<Id> before_layers{input};
  for (const Step& step : graph.steps()) {
    if (!needed[step.result]) continue;
    const auto takes = [&](const std::set<Id>& values) {
      return std::ranges::any_of(step.operands, [&](Id id) { return values.contains(id); });
    };
    if (step.op.starts_with("gather") && before_layers.contains(step.operands[1])) {
      if (!scaled.contains(step.operands[1])) continue;
      is_index = true;
      if (const Listed table =
              step.op == "gather" && rows == 0 ? constant(step.operands[0]) : nullptr)
        note_table(*this, *table, std::any_cast<const AxisOptions&>(step.options).axis);
      continue;
    }
    if (!takes(before_layers) && !takes(scaled)) continue;
    if (takes(before_layers) && compares(step, graph)) {
      is_compared = true;
      for (const Id operand : step.operands) {
        const Listed marker = step.op.ends_with("equal") ? constant(operand) : nullptr;
        if (marker && marker->elements() == 1 && std::isfinite(marker->at(0)))
          markers.insert(marker->at(0));
      }
    }
    if (takes(before_layers) && step.op != "matmul" && step.op.find("conv") == std::string::npos)
      before_layers.insert(step.result);
    if (!takes(scaled)) continue;

    is_angle |= is_among(step, {"sin", "cos", "tan"});
    if (step.op == "cumsum") running_sums.push_back(step.result);
    // Once it is mixed with computed floats, it is no longer a number of its own.
    const bool is_alone = std::ranges::all_of(step.operands, [&](Id id) {
      return id == Graph::none || graph.maker_of(id) == 0 || scaled.contains(id) ||
             graph.spec_of(id).dtype != DType::float32;
    });
    if (is_alone && moves_or_scales(step)) scaled.insert(step.result);
  }
}

}  // namespace lockstep::fuzz
