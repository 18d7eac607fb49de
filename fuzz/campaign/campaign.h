#pragma once

#include "fuzz/campaign/report.h"
#include "fuzz/case/case_files.h"
#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

struct CampaignOptions {
  std::int64_t seed = 0;
  /// It ends at whichever of these comes first.
  std::optional<std::int64_t> cases;
  std::optional<double> seconds;
  std::vector<std::string> ops;
  Dict settings;
  /// Where findings are written.
  std::string folder;
};

/// Told of a run as it goes.
struct Listener {
  std::function<void(const Failure&)> on_failure = [](const Failure&) {};
  std::function<void(const Report&)> on_progress = [](const Report&) {};
};

/// Generates and judges cases, and writes each distinct finding as a shrunk case file.
Report run_campaign(const Runners& runners, const CampaignOptions& options,
                    const Listener& listener = {});

/// Judges cases from files.
Report check_cases(const Runners& runners, const LoadedCases& loaded,
                   const Listener& listener = {});

}  // namespace lockstep::fuzz
