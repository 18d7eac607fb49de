#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {

Operand true_result(const OpEntry& entry, const Operands& operands, const std::any& options) {
  const Expected expected = entry.reference(operands, options);
  Operand result(expected.sizes, expected.dtype, {});
  std::vector<double>& values = result.values.to_edit();
  values.reserve(expected.sizes.product());
  for_each_index(expected.sizes, [&](const Index& at) { values.push_back(expected.at(at).value); });
  return result;
}

std::shared_ptr<const Operand> without_ranges(const std::shared_ptr<const Operand>& x) {
  if (!x || x->ranges.empty()) return x;
  auto plain = std::make_shared<Operand>(x->sizes, x->dtype, std::vector<Allowed>());
  plain->values = x->values;
  return plain;
}

HostTensor as_tensor(const Operand& truth) {
  HostTensor tensor({Dims(truth.sizes.begin(), truth.sizes.end()), truth.dtype});
  if (truth.dtype == DType::float32) {
    std::ranges::transform(truth.values, tensor.values<float>().begin(), to_float);
    return tensor;
  }
  for (std::int64_t i = 0; i < tensor.elements(); ++i) tensor.set(i, truth.values[i]);
  return tensor;
}

void run_in_float64(const Graph& graph, const OpEntries& entries, const TrueValues& visit,
                    const StandIns& stand_ins) {
  std::vector<const Graph::Input*> inputs(graph.value_count());
  for (const Graph::Input& input : graph.inputs()) inputs[input.id] = &input;
  std::unordered_map<Graph::Id, int> uses_left;
  for (const Graph::Step& step : graph.steps()) {
    for (const Graph::Id id : step.operands) uses_left[id] += step.computes() ? 1 : 0;
  }

  std::unordered_map<Graph::Id, std::shared_ptr<const Operand>> live;
  const auto make = [&](Graph::Id id, auto true_value) {
    const Graph::Listed stand_in = stand_ins ? stand_ins(id) : nullptr;
    auto value = std::make_shared<const Operand>(stand_in ? Operand(*stand_in) : true_value());
    visit(id, *value);
    if (uses_left[id] > 0) live[id] = std::move(value);
  };

  for (const Graph::Step& step : graph.steps()) {
    if (!step.computes()) continue;
    if (!step.options.has_value()) return;
    std::vector<std::shared_ptr<const Operand>> operands;
    for (const Graph::Id id : step.operands) {
      if (id != Graph::none && !live.contains(id))
        make(id, [&] { return Operand(*inputs[id]->values()); });
      operands.push_back(live[id]);
      if (--uses_left[id] == 0) live.erase(id);
    }
    make(step.result, [&] {
      return true_result(entries.at(step.op), Operands(std::move(operands)), step.options);
    });
  }
}

}  // namespace lockstep::fuzz
