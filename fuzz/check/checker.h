#pragma once

#include "fuzz/check/backend.h"
#include "fuzz/check/tally.h"

namespace lockstep::fuzz {

enum class Probing : std::uint8_t {
  /// For a result that has been computed already.
  impossible,
  as_needed,
  /// For a check of one call that is to vouch for its kernel: even a short or exact sum is probed.
  every_sum
};

/// What cases are checked by.
struct Rules {
  const OpEntries* entries = &builtin_entries();
  /// A user's own limits on the difference between engines, by op; "" stands for all other ops.
  ByName<Tolerance> tolerances;
  Probing probing = Probing::as_needed;
  /// Makes the engine on which rounding is simulated. Without one, no step is statistical.
  EngineFactory simulator;

  /// Null if the op has none.
  const Tolerance* tolerance_for(const std::string& op) const;
};

/// Runs a case on each backend, and holds its trace against the reference, the graph's own memory
/// arithmetic and the other backends' traces. docs/checker.md has the rules.
class Checker {
 public:
  explicit Checker(Backends backends, Rules rules = {})
      : backends_(std::move(backends)), rules_(std::move(rules)) {}

  /// Adds to `tally` all but the case itself. Throws InvalidArgument if the case is too much work.
  Verdict check(
      const Case& test_case, Tally& tally,
      const Observer& observer = [](const Backend*, int) {}) const;
  Verdict operator()(const Case& test_case) const {
    Tally unused;
    return check(test_case, unused);
  }

 private:
  Backends backends_;
  Rules rules_;
};

/// Runs a failing case again, and by prefixes, since a late step can overwrite an early result.
/// Gives the finding at the step that is really to blame, or nothing if it does not recur.
std::optional<Finding> confirm(const Check& check, const Case& test_case, const Finding& finding);

}  // namespace lockstep::fuzz
