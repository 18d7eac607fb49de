#include "common/text.h"
#include "fuzz/judge/judge.h"

namespace lockstep::fuzz {

std::optional<Finding> confirm(const Check& check, const Case& program, const Finding& finding) {
  const auto within_steps = [&](std::int64_t count) -> std::optional<Finding> {
    const Verdict verdict = check(program.prefix(count));
    const Finding* found = verdict.of_engine(finding.engine);
    return found == nullptr ? std::nullopt : std::optional(*found);
  };
  std::int64_t failing = std::ssize(program.steps);
  std::optional<Finding> again = within_steps(failing);
  if (!again || again->kind != Fault::value || again->step == failing) return again;
  if (auto alone = within_steps(again->step)) return alone;

  for (std::int64_t passing = again->step; failing - passing > 1;) {
    const std::int64_t middle = (passing + failing) / 2;
    (within_steps(middle) ? failing : passing) = middle;
  }
  again->message = fmt::format("it spoils step {} ({}), which is right until then: {}", again->step,
                               again->op, again->message);
  again->step = failing;
  again->op = program.steps[failing - 1].op;
  again->paths.clear();
  return again;
}

}  // namespace lockstep::fuzz
