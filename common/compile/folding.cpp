#include "common/base/collect.h"
#include "common/compile/passes.h"
#include "common/ops/composites.h"

namespace lockstep {
namespace {

bool are_constant(const Rewriter& steps, std::span<const GraphPlan::Id> ids) {
  return std::ranges::all_of(
      ids, [&](GraphPlan::Id id) { return id == GraphPlan::none || steps[id].constant; });
}

/// A large broadcast is cheaper to make again than to keep.
bool is_worth_keeping(const Rewriter& steps, const GraphPlan::Step& step) {
  std::int64_t room = 1 << 16;
  GraphPlan::Step::for_each_operand(step,
                                    [&](GraphPlan::Id id) { room += 4 * steps[id].spec.bytes(); });
  return step.spec.bytes() <= room;
}

}  // namespace

// The factor stays apart from the weights before it. Multiplied into those, it would round each
// term of an exact sum, and could overflow where the norm does not.
std::int64_t fold_batch_norms(GraphPlan& plan) {
  Rewriter steps(plan);
  return steps.run([&](const GraphPlan::Step& step) -> std::optional<GraphPlan::Id> {
    if (!step.is("batch_norm") || !are_constant(steps, std::span(step.operands).subspan(1, 2)))
      return std::nullopt;
    GraphPlan::Ids operands = step.operands;
    operands.resize(5, GraphPlan::none);
    const auto [x, mean, variance, scale, offset] =
        std::array{operands[0], operands[1], operands[2], operands[3], operands[4]};
    HostTensor epsilon;
    epsilon.set(0, step.options_if<BatchNormOptions>()->epsilon);
    const GraphPlan::Id factor =
        steps.add("rsqrt", {steps.add("add", {variance, steps.add(epsilon)})});
    GraphPlan::Id y = steps.add("mul", {steps.add("add", {x, steps.add("neg", {mean})}), factor});
    if (scale != GraphPlan::none) y = steps.add("mul", {y, scale});
    return offset == GraphPlan::none ? y : steps.add("add", {y, offset});
  });
}

std::int64_t fold_constants(GraphPlan& plan, Engine& engine) {
  Rewriter steps(plan);
  return steps.run([&](const GraphPlan::Step& step) -> std::optional<GraphPlan::Id> {
    if (is_composite(step.op) || !are_constant(steps, step.operands) ||
        !is_worth_keeping(steps, step))
      return std::nullopt;
    const auto operands = collect<Tensor>(step.operands, [&](GraphPlan::Id id) {
      return id == GraphPlan::none ? Tensor() : upload_constant(engine, *steps[id].constant);
    });
    return steps.add(engine.run(*step.op, operands, step.options).read());
  });
}

}  // namespace lockstep
