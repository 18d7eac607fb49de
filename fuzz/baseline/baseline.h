#pragma once

// A baseline's file, and what changes from one to another. docs/baselines.md has the format.

#include "fuzz/record/known.h"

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

/// How a run differs from an earlier one, and how much of it could be compared.
struct Comparison {
  /// Adds what differs for one engine. Both records are sorted.
  void add(const EngineRecord& before, const EngineRecord& now, const Margins& margins);
  /// Turns a missing case into an uncompared one if the later run skipped it, or with `all`.
  void mark_unmeasured(const Record& later, bool all);
  std::int64_t count(Change::Kind kind) const;
  /// `advice` says how to make the two runs comparable.
  std::vector<Gap> gaps(std::string_view advice) const;

  Changes changes;
  /// The cases that both runs have, counted once for each engine.
  std::int64_t compared = 0;
};

/// What changes from one file to another. Each is a baseline or a report, and a failure that only
/// the second has counts as drift. Throws FileError or InvalidArgument.
Comparison diff_files(const std::string& before, const std::string& after, const Margins& margins);

struct BaselineOptions {
  std::string path;
  bool update = false;
  bool across_devices = false;
  Margins margins;
  /// The command that shows a drift again.
  std::function<std::string(const Finding&)> replay_of = [](const Finding&) { return ""; };
};

/// Holds one run against a baseline's file, or brings that file up to date.
class BaselineKeeper {
 public:
  /// Of a case's name.
  using Test = std::function<bool(const std::string&)>;

  /// Throws FileError or InvalidArgument. Only an update does without the file.
  /// `is_selected` is whether the run was meant to have a case; if not, that is not missing.
  explicit BaselineKeeper(
      BaselineOptions options, Test is_selected = [](const std::string&) { return true; });

  /// Throws InvalidArgument if the baseline is of other engines, or of another device.
  void admit(const std::vector<EngineSummary>& engines) const;
  /// Adds the changes to a record whose cases are not counted yet. Then it either writes the file,
  /// or makes each drift a finding.
  void settle(Record& record, const KnownFaults& known, const Announce& announce) const;

 private:
  void update(Record& record, const Test& was_left_out, const Test& is_gone) const;

  BaselineOptions options_;
  Test is_selected_;
  Baseline baseline_;
};

}  // namespace lockstep::fuzz
