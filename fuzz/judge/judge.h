#pragma once

#include "fuzz/judge/runner.h"
#include "fuzz/judge/tally.h"
#include "fuzz/judge/verdict.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

/// Told which engine is about to run which step. The engine is null when the judge takes over.
using Observer = std::function<void(const Runner* engine, int step)>;

/// What cases are judged by.
struct Rules {
  const OpTable* ops = &builtin_ops();
  const References* references = &builtin_references();
  /// A user's own limits on the difference between engines, by op; "" stands for all other ops.
  ByName<Tolerance> tolerances;
};

/// Runs cases on engines, and holds each step against the reference, the program's own memory
/// arithmetic and the other engines. docs/judge.md has the rules.
class Judge {
 public:
  explicit Judge(Runners runners, Rules rules = {})
      : runners_(std::move(runners)), rules_(std::move(rules)) {}

  /// Throws InvalidArgument for a fault of the case itself.
  Verdict check(
      const Case& program, Tally& tally,
      const Observer& observer = [](const Runner*, int) {}) const;
  Verdict operator()(const Case& program) const {
    Tally unused;
    return check(program, unused);
  }

 private:
  Runners runners_;
  Rules rules_;
};

/// Runs a failing case again, and by prefixes, since a late step can overwrite an early result.
/// Gives the finding at the step that is really to blame, or nothing if it does not recur.
std::optional<Finding> confirm(const Check& check, const Case& program, const Finding& finding);

}  // namespace lockstep::fuzz
