#pragma once

#include <deque>

#include "fuzz/check/prober.h"

namespace lockstep::fuzz {

enum class Stage : std::uint8_t {
  /// Each backend shows all that it can, and its errors are measured and compared.
  exposed,
  /// A backend shows only what leaves its fusions intact.
  fused
};

/// Checks the values of one case: each engine's against the reference, against known answers, and
/// against the other engines'.
class ValueCheck {
 public:
  /// Each argument must outlive this.
  ValueCheck(const Case& test_case, std::deque<EngineRun>& runs, Stage stage, Prober& prober);

  /// For each step in its turn. It checks the runs that are still active.
  void check(int number);
  /// Skips the case if some engine promised none of its results, and notes the losses.
  void finish();

 private:
  /// One run's result of the step that is being checked.
  struct Checked {
    EngineRun* run;
    CheckResult result;
  };

  std::vector<EngineRun*> active() const;
  void check_input(const Input& input);
  std::vector<Checked> check_step(const Step& step, const std::vector<EngineRun*>& runs);
  Listed rerun(const Step& step, EngineRun& run, const EngineRun& first) const;
  void check_answer(Id value);
  /// Blames the run for a wrong result, and counts and measures a right one.
  Checked note(const Step& step, EngineRun& run, const CheckResult& result);
  /// The error of a region of several steps is a measure of none of their ops, and covers none. The
  /// steps of a node are one op to its engine.
  bool is_measured(const Step& step, const EngineRun& run) const;
  void measure(const Step& step, EngineRun& run, const CheckResult& result) const;
  /// Probes the region where that is needed, and grades it.
  void prove(const Step& last, const Region& region, const std::vector<Checked>& checked);
  /// Simulates rounding where bounds and probes leave room for a fault. `is_proved_by_probes` is
  /// unset if there was no need for any.
  void grade(const Step& last, const Region& region, EngineRun& run, const CheckResult& result,
             std::optional<bool> is_proved_by_probes);
  void cover(const Region& region, EngineRun& run) const;
  bool gave_no_numbers(const Step& step, const EngineRun& run) const;

  const Case& case_;
  Stage stage_;
  Prober& prober_;
  /// The others run steps again on the first one's operands.
  std::vector<EngineRun*> runs_;
  /// The runs that have had a result which they could be held to.
  std::set<const EngineRun*> have_promised_;
  int number_ = 0;
};

}  // namespace lockstep::fuzz
