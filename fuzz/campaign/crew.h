#pragma once

#include <atomic>

#include "common/base/text.h"
#include "fuzz/record/known.h"
#include "fuzz/runners/worker.h"

namespace lockstep::fuzz {

/// What `fuzz` and `check` have in common.
struct RunOptions {
  WorkerFactory make_worker;
  /// 0 for one worker on each core, or a single one if an engine runs on a real GPU.
  int jobs = 0;
  KnownFaults known;
  /// Those that the workers' engines have, for the record.
  Dict settings;
  /// What follows `lockstep check FILE` to run a case as this run did.
  std::string replay_options;
  /// Once this is true, the run ends with a record of what it has done.
  const std::atomic<bool>* interrupted = nullptr;

  /// Told of the run as it goes, by one thread at a time.
  std::function<void(const std::vector<EngineSummary>&)> on_start = [](const auto&) {};
  Announce on_finding = [](const Finding&) {};
  std::function<void(const Tally&, double seconds)> on_progress = [](const Tally&, double) {};

  bool is_interrupted() const { return interrupted != nullptr && *interrupted; }
  std::string replay_of(const std::string& file) const {
    return "lockstep check " + shell_word(file) + replay_options;
  }
};

bool on_hardware(const std::vector<EngineSummary>& engines);

/// Has each of at most `most` workers call `work` until that returns false, on a thread of its own.
/// `first` is one of them. An exception stops them all, and is thrown here unless it is
/// Interrupted.
void run_crew(const RunOptions& options, Worker& first, std::int64_t most,
              const std::function<bool(Worker&)>& work);

}  // namespace lockstep::fuzz
