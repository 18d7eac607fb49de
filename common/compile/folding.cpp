#include "common/base/collect.h"
#include "common/compile/passes.h"

namespace lockstep {
namespace {

bool are_constant(const Rewriter& steps, std::span<const Plan::Id> ids) {
  return std::ranges::all_of(ids,
                             [&](Plan::Id id) { return id == Plan::none || steps[id].constant; });
}

/// A large broadcast is cheaper to make again than to keep.
bool is_worth_keeping(const Rewriter& steps, const Plan::Step& step) {
  std::int64_t room = 1 << 16;
  Plan::Step::for_each_operand(step, [&](Plan::Id id) { room += 4 * steps[id].spec.bytes(); });
  return step.spec.bytes() <= room;
}

}  // namespace

// The factor stays apart from the weights before it. Multiplied into those, it would round each
// term of an exact sum, and could overflow where the norm does not.
std::int64_t fold_batch_norms(Plan& plan) {
  Rewriter steps(plan);
  return steps.run([&](const Plan::Step& step) -> std::optional<Plan::Id> {
    if (!step.is("batch_norm") || !are_constant(steps, std::span(step.operands).subspan(1, 2)))
      return std::nullopt;
    Plan::Ids operands = step.operands;
    operands.resize(5, Plan::none);
    const auto [x, mean, variance, scale, offset] =
        std::array{operands[0], operands[1], operands[2], operands[3], operands[4]};
    HostTensor epsilon;
    epsilon.set(0, step.options_if<BatchNormOptions>()->epsilon);
    const Plan::Id factor = steps.add("rsqrt", {steps.add("add", {variance, steps.add(epsilon)})});
    Plan::Id y = steps.add("mul", {steps.add("add", {x, steps.add("neg", {mean})}), factor});
    if (scale != Plan::none) y = steps.add("mul", {y, scale});
    return offset == Plan::none ? y : steps.add("add", {y, offset});
  });
}

std::int64_t fold_constants(Plan& plan, Engine& engine) {
  Rewriter steps(plan);
  return steps.run([&](const Plan::Step& step) -> std::optional<Plan::Id> {
    if (!are_constant(steps, step.operands) || !is_worth_keeping(steps, step)) return std::nullopt;
    const auto operands = collect<Tensor>(step.operands, [&](Plan::Id id) {
      return id == Plan::none ? Tensor() : upload_constant(engine, *steps[id].constant);
    });
    return steps.add(engine.run(*step.op, operands, step.options).read());
  });
}

}  // namespace lockstep
