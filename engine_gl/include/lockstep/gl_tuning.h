#pragma once

// What `CompileOptions::tune_seconds` has found on a GL engine. docs/tuning.md has more. Each
// function throws InvalidArgument for an engine of another kind.

#include <lockstep/gl.h>

namespace lockstep {

/// The tuning of one graph.
struct TuningReport {
  /// All steps that make the same call, if something beat the defaults there.
  struct Step {
    std::string call;
    Dict choices;
    double default_ms = 0;
    double tuned_ms = 0;

    LOCKSTEP_FIELDS(call, choices, default_ms, tuned_ms)
  };

  /// Of the whole graph. They are equal if nothing was kept, and 0 if nothing was timed.
  double default_ms = 0;
  double tuned_ms = 0;
  std::vector<Step> steps;
  /// A sentence for each candidate that gave other results than the defaults did.
  std::vector<std::string> wrong;
  /// One for each that the device could not build or hold.
  std::vector<std::string> refused;
  /// False if the time ran out before every candidate was tried.
  bool is_complete = true;

  LOCKSTEP_FIELDS(default_ms, tuned_ms, steps, wrong, refused, is_complete)
};

/// One for each graph that has been tuned since the last call of this.
std::vector<TuningReport> take_tuning_reports(Engine& engine);

/// How many of the steps that the engine has compiled have an entry in its plan. It stays 0 if the
/// plan was made for other shapes or settings.
std::int64_t tuned_steps(Engine& engine);

/// Adds the engine's choices to the plan at `path`, which need not exist. What the file holds for
/// other drivers and other calls stays. Throws FileError, also for a file that is no plan.
void save_tuned_plan(Engine& engine, const std::string& path);

}  // namespace lockstep
