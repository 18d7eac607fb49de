#include "common/base/collect.h"
#include "common/compile/passes.h"
#include "common/ops/axes.h"

namespace lockstep {

std::int64_t Rewriter::run(const Rule& rule) {
  std::vector<GraphPlan::Step> old = std::exchange(plan_.steps, {});
  GraphPlan::Ids renumbered;
  std::int64_t replaced = 0;
  for (GraphPlan::Step& step : old) {
    GraphPlan::Step::for_each_operand(step, [&](Id& id) { id = renumbered[id]; });
    const Id first_new = plan_.size();
    const std::optional<Id> other = step.computes() ? rule(step) : std::nullopt;
    if (other >= first_new) plan_.steps[*other].origin = step.origin;
    renumbered.push_back(other ? *other : add(std::move(step)));
    replaced += other ? 1 : 0;
  }
  for (Id& output : plan_.outputs) output = renumbered[output];
  plan_.prune();
  return replaced;
}

GraphPlan::Id Rewriter::add(GraphPlan::Step step) {
  plan_.steps.push_back(std::move(step));
  return plan_.size() - 1;
}

GraphPlan::Id Rewriter::add(const Op& op, const GraphPlan::Ids& operands, std::any options) {
  const auto specs = collect<std::optional<TensorSpec>>(operands, [&](Id id) {
    return id == GraphPlan::none ? std::nullopt : std::optional(plan_[id].spec);
  });
  return add({op.check(specs, options), &op, operands, std::move(options)});
}

GraphPlan::Id Rewriter::add(HostTensor constant) {
  return add(
      {.spec = constant.spec(), .constant = std::make_shared<HostTensor>(std::move(constant))});
}

GraphPlan::Id Rewriter::reshaped(Id x, const Shape& shape) {
  if (shape_of(x) != shape && plan_[x].is("reshape")) x = plan_[x].operands[0];
  return shape_of(x) == shape ? x : add("reshape", {x}, ShapeOptions{shape});
}

std::optional<Dims> Rewriter::permutation_behind(Id x) const {
  if (!plan_[x].is("transpose")) return std::nullopt;
  return resolve_permutation(plan_[x].options_if<TransposeOptions>()->perm, shape_of(x).rank());
}

GraphPlan::Id Rewriter::transposed(Id x, Dims permutation) {
  if (const std::optional<Dims> earlier = permutation_behind(x)) {
    for (std::int64_t& axis : permutation) axis = (*earlier)[axis];
    x = plan_[x].operands[0];
  }
  if (std::ranges::is_sorted(permutation)) return x;
  const auto [known, is_new] = transposes_.try_emplace({x, permutation});
  if (is_new) known->second = add("transpose", {x}, TransposeOptions{permutation});
  return known->second;
}

}  // namespace lockstep
