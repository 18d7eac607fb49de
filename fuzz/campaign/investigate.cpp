#include "common/text.h"
#include "fuzz/campaign/campaign.h"

namespace lockstep::fuzz {

std::optional<Shrunk> investigate(Worker& worker, const Case& program, const Finding& finding,
                                  const ShrinkOptions& options) {
  const Check check = [&](const Case& candidate) {
    try {
      return worker(candidate);
    } catch (const Interrupted&) {
      return Verdict{.skipped = "interrupted"};
    }
  };
  // Each smaller case that still hangs costs a whole timeout.
  constexpr double patience_with_a_hang = 0.05;
  worker.set_patience(finding.kind == Fault::timeout ? patience_with_a_hang : 1);
  const std::optional<Finding> confirmed = confirm(check, program, finding);
  std::optional<Shrunk> shrunk;
  if (confirmed) shrunk = shrink(check, program, *confirmed, options);
  worker.set_patience(1);
  if (!shrunk) return shrunk;
  const Finding& found = shrunk->finding;
  shrunk->program.note = fmt::format("{}, {}: {}", found.engine, found.op, found.message);
  return shrunk;
}

}  // namespace lockstep::fuzz
