#pragma once

#include "fuzz/campaign/crew.h"

namespace lockstep::fuzz {

struct BaselineOptions {
  std::string path;
  bool update = false;
  bool across_devices = false;
  Margins margins;
  /// Whether the run was meant to have a case of this name. If not, it is not missing.
  std::function<bool(const std::string& name)> is_selected = [](const std::string&) {
    return true;
  };
};

/// Holds one run against a baseline's file, or brings that file up to date.
class BaselineKeeper {
 public:
  /// Throws FileError or InvalidArgument. Only an update does without the file.
  explicit BaselineKeeper(BaselineOptions options);

  /// Throws InvalidArgument if the baseline is of other engines, or of another device.
  void admit(const std::vector<EngineSummary>& engines) const;
  /// Adds the changes to the report. Then it either writes the file, or makes each drift a failure.
  void settle(Report& report, const RunOptions& run) const;

 private:
  /// Of a case's name.
  using Test = std::function<bool(const std::string&)>;

  /// Adds the changes, and says whether the run has any case that the baseline has.
  bool compare(Report& report, const Test& is_gone) const;
  void update(Report& report, const Test& was_left_out, const Test& is_gone) const;

  BaselineOptions options_;
  Baseline baseline_;
};

}  // namespace lockstep::fuzz
