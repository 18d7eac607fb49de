#pragma once

#include <atomic>

#include "fuzz/case/case_files.h"
#include "fuzz/record/known.h"
#include "fuzz/shrink/shrink.h"
#include "fuzz/workers/worker.h"

namespace lockstep::fuzz {

/// What `fuzz` and `check` have in common.
struct RunOptions {
  std::function<std::unique_ptr<Worker>()> make_worker;
  /// 0 for one worker on each core, or a single one if an engine runs on a real GPU.
  int jobs = 0;
  KnownFaults known;
  /// Those that the workers' engines have, for the record.
  Dict settings;
  /// What follows `lockstep check FILE` to run a case as this run did.
  std::string replay_options;
  /// Once this is true, the run ends with a record of what it has done.
  const std::atomic<bool>* interrupted = nullptr;

  /// Told of the run as it goes. Each is called by one thread at a time.
  std::function<void(const std::vector<EngineSummary>&)> on_start = [](const auto&) {};
  Announce on_finding = [](const Finding&) {};
  /// A line that tells of a finding before it is shrunk, or of what became of it.
  std::function<void(const std::string&)> on_news = [](const std::string&) {};
  std::function<void(const Case&)> on_shrinking = [](const Case&) {};
  std::function<void(const Tally&, double seconds)> on_progress = [](const Tally&, double) {};

  bool is_interrupted() const { return interrupted != nullptr && *interrupted; }
  std::string replay_of(const std::string& file) const {
    return "lockstep check " + shell_word(file) + replay_options;
  }
};

/// Has each of at most `most` workers call `work` until that returns false, on a thread of its own.
/// `first` is one of them. An exception stops them all. Unless it is Interrupted, it becomes an
/// error in the record, which keeps what has been found.
void run_workers(const RunOptions& options, Worker& first, std::int64_t most, Record& record,
                 const std::function<bool(Worker&)>& work);

struct CampaignOptions {
  /// It may have our ops and then ONNX's. The campaign takes those of one kind.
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
  /// Whether to leave out of the plan the ops that some engine lacks.
  bool takes_ops_of_engines = false;
  /// Past its `seconds`, it goes on for at most this long while it still reaches new ops and paths,
  /// or while compiling has left it few cases.
  double overtime = 0;
};

/// Generates and checks cases, and writes each distinct finding as a shrunk case file.
Record run_campaign(const CampaignOptions& campaign, const RunOptions& options);

/// Checks cases from files. `review` gets the record before they are counted, and may fail more.
Record check_cases(const LoadedCases& loaded, const RunOptions& options,
                   const std::function<void(Record&)>& review = {});

/// What `save_finding` may write beside a case file, but for the folder of large inputs: the script
/// for each of the engines, and the model of a case that has nodes.
Names files_beside(const std::string& case_file, bool has_nodes,
                   const std::vector<EngineSummary>& engines);

/// Writes the cases, and beside them the finding's snippet, if it has one. If the last case has
/// nodes, it writes that as a model too, and gives its path.
std::string save_finding(const std::string& path, const std::vector<Case>& cases,
                         const Finding& finding, const std::vector<EngineSummary>& engines);

/// The case that ran so many before the failing one, if there was one.
using History = std::function<std::optional<Case>(std::int64_t back)>;

/// Confirms a finding, and shrinks its case to one that fails in a new process, with a note that
/// tells of it. If the fault needs what an earlier case left behind, that case is made part of it.
/// Gives nothing if the finding does not recur. If interrupted or out of time, it gives the
/// smallest case so far.
std::optional<Shrunk> investigate(Worker& worker, const Case& test_case, const Finding& finding,
                                  const ShrinkOptions& options = {}, const History& history = {});

/// For a finding that needs what several earlier cases have left in a device or a driver: as few of
/// them as can be found in the time, and last its own case. Run in that order in a new process,
/// they have shown the finding. Gives none if even the whole history does not.
std::vector<Case> sequence_showing(Worker& worker, const Case& test_case, const Finding& finding,
                                   const History& history, Seconds time_limit);

}  // namespace lockstep::fuzz
