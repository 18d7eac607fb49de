#pragma once

// A baseline's file, and what changes from one to another. docs/baselines.md has the format.

#include "fuzz/record/measured.h"

namespace lockstep::fuzz {

/// Throws InvalidArgument with the key and the cause.
Baseline baseline_from_json(const Value& json);
/// Each throws FileError or InvalidArgument, with the path.
Baseline load_baseline(const std::string& path);
void save_baseline(const std::string& path, Baseline baseline);

/// How much a measure may move before that counts.
struct Margins {
  /// As a share of the smaller value.
  double error = 0.25;
  double memory = 0.1;
  /// An error of up to so many ULP is never drift. Half of one is what rounding alone gives.
  double free_ulps = 0.5;
  /// Nor is memory that grows by a few texels.
  std::int64_t free_bytes = 256;

  /// Throws InvalidArgument.
  void validate() const;
};

/// Both records are sorted. A step whose operands come from one that moved is not compared for
/// error, since it has other values to work on.
Changes changes_between(const EngineRecord& before, const EngineRecord& now,
                        const Margins& margins);

/// What changes from one file to another. Each is a baseline or a report, and a failure that only
/// the second has counts as drift. Throws FileError or InvalidArgument.
Changes diff_files(const std::string& before, const std::string& after, const Margins& margins);

}  // namespace lockstep::fuzz
