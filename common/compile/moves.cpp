#include "common/compile/passes.h"
#include "common/ops/axes.h"
#include "common/ops/movement.h"

namespace lockstep {
namespace {

/// Whether the elements keep their order, since only axes of size 1 change places.
bool keeps_order(const Shape& source, Dims permutation) {
  std::erase_if(permutation, [&](std::int64_t axis) { return source[axis] == 1; });
  return std::ranges::is_sorted(permutation);
}

bool moves_nothing(const GraphPlan::Step& step, const Shape& source) {
  if (source != step.spec.shape) return false;
  if (!step.is("slice"))
    return step.is("pad") || step.is("tile") || step.is("broadcast_to") || step.is("concat");
  return std::ranges::all_of(stretches_of(source, *step.options_if<SliceOptions>()),
                             [](const Stretch& stretch) { return stretch.first == 0; });
}

/// A gather of one known position is a slice, which may need no copy.
std::optional<GraphPlan::Id> gather_as_slice(Rewriter& steps, const GraphPlan::Step& step) {
  const Graph::Listed indices = steps[step.operands[1]].constant;
  if (!indices || indices->elements() != 1) return std::nullopt;
  const Shape source = steps.shape_of(step.operands[0]);
  const AroundAxis around(source, step.options_if<AxisOptions>()->axis);
  const std::int64_t given = indices->values<std::int32_t>()[0];
  const std::int64_t index = given < 0 ? given + around.length : given;
  if (index < 0 || index >= around.length) return std::nullopt;
  SliceOptions one{SliceBounds(source.rank()), SliceBounds(source.rank())};
  one.begin[around.axis] = index;
  one.end[around.axis] = index + 1;
  return steps.reshaped(steps.add("slice", {step.operands[0]}, one), step.spec.shape);
}

}  // namespace

std::int64_t merge_moves(GraphPlan& plan) {
  Rewriter steps(plan);
  return steps.run([&](const GraphPlan::Step& step) -> std::optional<GraphPlan::Id> {
    const GraphPlan::Id x = step.operands[0];
    const Shape source = steps.shape_of(x);
    if (moves_nothing(step, source)) return x;
    if (step.is("gather")) return gather_as_slice(steps, step);
    if (step.is("reshape") && (source == step.spec.shape || steps[x].is("reshape")))
      return steps.reshaped(x, step.spec.shape);
    if (!step.is("transpose")) return std::nullopt;
    const Dims permutation =
        resolve_permutation(step.options_if<TransposeOptions>()->perm, source.rank());
    if (keeps_order(source, permutation)) return steps.reshaped(x, step.spec.shape);
    if (steps[x].is("transpose")) return steps.transposed(x, permutation);
    return std::nullopt;
  });
}

}  // namespace lockstep
