#pragma once

#include "fuzz/baseline/baseline.h"
#include "fuzz/record/known.h"

namespace lockstep::fuzz {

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
  Comparison compare(const Record& record, const Test& is_gone) const;
  void update(Record& record, const Test& was_left_out, const Test& is_gone) const;

  BaselineOptions options_;
  Test is_selected_;
  Baseline baseline_;
};

}  // namespace lockstep::fuzz
