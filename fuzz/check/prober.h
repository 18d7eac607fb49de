#pragma once

#include "fuzz/check/compare.h"
#include "fuzz/check/engine_run.h"

namespace lockstep::fuzz {

/// Runs a region again on operands that leave no doubt, where a bound could hide a fault in a sum.
/// One prober serves one case, and runs each distinct call once.
class Prober {
 public:
  enum class Outcome : std::uint8_t {
    proved,
    /// The probes were refused, or their results were weak or saturated.
    showed_nothing,
    /// Another sum lies between the step and every operand of the region, or the region has many.
    out_of_reach
  };

  /// Whether a step must be probed, if its region has passed with this result.
  static bool is_needed(const Step& step, const EngineRun& run, const CheckResult& result);
  /// Probes one step of a region, and gives an outcome for each of the runs. One that fails a probe
  /// is blamed. With `counts_repeats`, a call that the case has made before is probed twice in a
  /// row.
  std::vector<Outcome> probe(const Step& step, const Region& checked,
                             const std::vector<EngineRun*>& runs, bool counts_repeats);

 private:
  std::set<std::string> calls_;
  /// By backend and call, since a network repeats a call many times over.
  std::map<std::pair<const Backend*, std::string>, bool> is_proved_;
};

}  // namespace lockstep::fuzz
