#include "common/base/text.h"
#include "fuzz/check/checker.h"

namespace lockstep::fuzz {
namespace {

/// A result is read after the steps that follow it, and those may have left it wrong or unreadable.
bool may_be_spoilt(const Finding& finding, const Case& test_case) {
  if (finding.cause || finding.passes || !finding.nodes.empty()) return false;
  if (finding.kind == Fault::value || finding.kind == Fault::shape) return true;
  return (finding.kind == Fault::error || finding.kind == Fault::crash) && !test_case.expect.error;
}

}  // namespace

std::optional<Finding> confirm(const Check& check, const Case& test_case, const Finding& finding) {
  const auto within_steps = [&](std::int64_t count) -> std::optional<Finding> {
    const Verdict verdict = check(test_case.prefix(count));
    const Finding* found = verdict.of_engine(finding.engine);
    return found == nullptr ? std::nullopt : std::optional(*found);
  };
  std::int64_t failing = std::ssize(test_case.graph.steps());
  std::optional<Finding> again = within_steps(failing);
  if (!again || again->step >= failing || !may_be_spoilt(*again, test_case)) return again;
  if (auto alone = within_steps(again->step)) return alone;

  for (std::int64_t passing = again->step; failing - passing > 1;) {
    const std::int64_t middle = (passing + failing) / 2;
    const std::optional<Finding> found = within_steps(middle);
    (found ? failing : passing) = middle;
    if (found) again->snippet = found->snippet;
  }
  again->message = fmt::format("it spoils step {} ({}), which is right until then: {}", again->step,
                               again->op, again->message);
  again->step = failing;
  again->op = test_case.label_of(failing).op;
  again->paths.clear();
  return again;
}

}  // namespace lockstep::fuzz
