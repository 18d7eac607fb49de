#pragma once

#include "fuzz/campaign/crew.h"
#include "fuzz/case/case_files.h"
#include "fuzz/search/shrink/shrink.h"

namespace lockstep::fuzz {

struct CampaignOptions {
  Plan plan;
  /// It ends at whichever of these comes first. `cases` counts those of all shards.
  std::optional<std::int64_t> cases;
  std::optional<double> seconds;
  std::optional<std::int64_t> findings;
  Shard shard;
  /// Where findings are written.
  std::string folder;
  /// Hanging a real GPU again and again can take a desktop down with it.
  bool shrink_hardware_hangs = false;
};

/// Generates and judges cases, and writes each distinct finding as a shrunk case file.
Record run_campaign(const CampaignOptions& campaign, const RunOptions& options);

/// Judges cases from files. `review` gets the record before they are counted, and may fail more.
Record check_cases(const LoadedCases& loaded, const RunOptions& options,
                   const std::function<void(Record&)>& review = {});

/// Writes the cases, and beside them the finding's snippet, if it has one.
void save_finding(const std::string& path, const std::vector<Case>& cases, const Finding& finding,
                  const std::vector<EngineSummary>& engines);

/// The case that ran so many before the failing one, if there was one.
using History = std::function<std::optional<Case>(std::int64_t back)>;

/// Confirms a finding, and shrinks its case to one that fails in a new process, with a note that
/// tells of it. If the fault needs what an earlier case left behind, that case is made part of it.
/// Gives nothing if the finding does not recur. If interrupted, it gives the smallest case so far.
std::optional<Shrunk> investigate(Worker& worker, const Case& test_case, const Finding& finding,
                                  const ShrinkOptions& options = {}, const History& history = {});

}  // namespace lockstep::fuzz
