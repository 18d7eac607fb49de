#include "common/compile/plan.h"

#include "common/base/text.h"

namespace lockstep {

GraphPlan::GraphPlan(const Graph& graph, const CompileOptions& chosen) : options(chosen) {
  if (graph.invalid_step() != 0) throw InvalidArgument(graph.broken_rule());
  Ids ids(graph.value_count(), none);
  const auto add = [&](Graph::Id value, Step step) {
    ids[value] = size();
    steps.push_back(std::move(step));
  };
  for (const Graph::Input& input : graph.inputs()) {
    if (!input.is_constant) add(input.id, {input.spec});
  }
  inputs = size();
  for (const Graph::Input& input : graph.inputs()) {
    if (input.is_constant) add(input.id, {.spec = input.spec, .constant = input.values()});
  }
  const auto id_of = [&](Graph::Id value) { return value == none ? none : ids[value]; };
  for (const Graph::Step& step : graph.steps()) {
    if (!step.computes()) continue;
    add(step.result, {.spec = graph.spec_of(step.result),
                      .op = step.row,
                      .operands = collect<Id>(step.operands, id_of),
                      .options = step.options,
                      .origin = step.result});
  }
  outputs = collect<Id>(graph.results(), id_of);
  prune();
}

std::vector<GraphPlan::Ids> GraphPlan::readers() const {
  std::vector<Ids> all(steps.size());
  for (Id id = 0; id < size(); ++id)
    Step::for_each_operand(steps[id], [&](Id operand) { all[operand].push_back(id); });
  for (const Id output : outputs) all[output].push_back(size());
  return all;
}

void GraphPlan::prune() {
  std::vector<bool> is_needed(steps.size());
  for (const Id output : outputs) is_needed[output] = true;
  for (Id id = size(); id-- > 0;) {
    if (is_needed[id]) Step::for_each_operand(steps[id], [&](Id at) { is_needed[at] = true; });
  }
  Ids renumbered(steps.size());
  std::vector<Step> kept;
  for (Id id = 0; id < size(); ++id) {
    if (id >= inputs && !is_needed[id]) continue;
    renumbered[id] = static_cast<Id>(kept.size());
    Step::for_each_operand(kept.emplace_back(std::move(steps[id])),
                           [&](Id& at) { at = renumbered[at]; });
  }
  steps = std::move(kept);
  for (Id& output : outputs) output = renumbered[output];
}

Tensor upload_constant(Engine& engine, const HostTensor& values) {
  return values.shape().rank() == 0 ? engine.upload_exactly(values) : engine.upload(values);
}

std::vector<Tensor> walk(const GraphPlan& plan, Engine& engine, std::vector<Tensor> inputs,
                         const StepKernel& kernel) {
  const std::vector<GraphPlan::Ids> readers = plan.readers();
  std::vector<Tensor> values = std::move(inputs);
  values.resize(plan.size());
  const auto tensors_of = [&](const GraphPlan::Ids& ids) {
    return collect<Tensor>(ids, [&](GraphPlan::Id id) {
      if (id == GraphPlan::none) return Tensor();
      if (!values[id].has_value()) values[id] = upload_constant(engine, *plan[id].constant);
      return values[id];
    });
  };
  for (GraphPlan::Id id = 0; id < plan.size(); ++id) {
    const GraphPlan::Step& step = plan[id];
    if (!step.computes()) continue;
    if (step.op != nullptr && !engine.supports(*step.op)) {
      throw Unsupported(
          fmt::format("the {} engine has no op {}", engine.info().name, quote(step.op->name)));
    }
    values[id] = step.spec.shape.elements() == 0
                     ? Tensor(engine.shared_from_this(), step.spec, nullptr)
                     : kernel(step, tensors_of(step.operands), tensors_of(step.chained));
    GraphPlan::Step::for_each_operand(step, [&](GraphPlan::Id operand) {
      if (readers[operand].back() == id) values[operand] = {};
    });
  }
  return tensors_of(plan.outputs);
}

}  // namespace lockstep
