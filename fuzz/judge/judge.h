#pragma once

#include "fuzz/judge/runner.h"
#include "fuzz/judge/tally.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

class ModelTools;

/// What cases are judged by.
struct Rules {
  const OpEntries* entries = &builtin_entries();
  /// A user's own limits on the difference between engines, by op; "" stands for all other ops.
  ByName<Tolerance> tolerances;
  /// Needed for ONNX models.
  const ModelTools* models = nullptr;
};

/// Runs cases on engines, and holds each region against the reference, the graph's own memory
/// arithmetic and the other engines. docs/judge.md has the rules.
class Judge {
 public:
  explicit Judge(Runners runners, Rules rules = {})
      : runners_(std::move(runners)), rules_(std::move(rules)) {}

  /// Adds to `tally` all but the case itself. Throws InvalidArgument if that is too much work.
  Verdict check(
      const Case& test_case, Tally& tally,
      const Observer& observer = [](const Runner*, int) {}) const;
  Verdict operator()(const Case& test_case) const {
    Tally unused;
    return check(test_case, unused);
  }

 private:
  Verdict judge_once(const Case& test_case, Tally& tally, const Observer& observer) const;
  Verdict judge_eager(const Case& test_case, Tally& tally, const Observer& observer) const;
  Verdict judge_compiled(const Case& shipped, const std::shared_ptr<Runner>& runner, Tally& tally,
                         const Observer& observer) const;
  /// Adds what is wrong with the compiled form, and the passes that it needs.
  void add_compiled(const Case& test_case, Verdict& verdict, Tally& tally,
                    const Observer& observer) const;

  Runners runners_;
  Rules rules_;
};

/// Runs a failing case again, and by prefixes, since a late step can overwrite an early result.
/// Gives the finding at the step that is really to blame, or nothing if it does not recur.
std::optional<Finding> confirm(const Check& check, const Case& test_case, const Finding& finding);

}  // namespace lockstep::fuzz
