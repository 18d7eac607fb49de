#pragma once

#include <atomic>

#include "common/base/stopwatch.h"
#include "fuzz/check/checker.h"
#include "fuzz/record/record.h"

namespace lockstep::fuzz {

/// What came of some cases of a plan. It ends with the first that fails.
struct Batch {
  /// That one is not counted, since its findings may turn out to be known.
  Tally tally;
  std::int64_t failed_index = 0;
  std::vector<Finding> findings;
  /// The indices that are still to do.
  std::vector<std::int64_t> left;

  LOCKSTEP_FIELDS(tally, failed_index, findings, left)
};

/// Somewhere that cases are checked. It serves one thread.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual std::vector<EngineSummary> engines() = 0;
  virtual Case generate(const Plan& plan, std::int64_t index) = 0;
  /// Generates and checks at least one of the cases, and returns within moments of that.
  virtual Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) = 0;
  virtual Verdict check(const Case& test_case, Tally& tally) = 0;
  /// Drops what earlier cases have left in devices and drivers, where that is possible.
  virtual void forget() {}
  /// Once `is_late` says so, waiting for a case ends in Interrupted, where that is possible.
  /// `patience` scales how long a step may take before it counts as a hang.
  virtual void set_deadline(const std::function<bool()>& /*is_late*/, double /*patience*/) {}

  Verdict operator()(const Case& test_case) {
    Tally unused;
    return check(test_case, unused);
  }
};

/// Told which case, engine and step are about to run. A case that is not generated has index -1.
using Progress = std::function<void(std::int64_t index, const Backend* engine, int step)>;

/// A worker in this process. A crash or a hang of an engine is then the caller's own.
std::unique_ptr<Worker> make_local_worker(
    const Backends& backends, const Rules& rules = {},
    const Progress& progress = [](std::int64_t, const Backend*, int) {});

/// Thrown by a worker that was told to stop while it was waiting.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

struct RemoteOptions {
  /// A program that calls `serve`, and its arguments.
  std::vector<std::string> command;
  /// An engine that spends longer on one step hangs.
  Seconds timeout{120};
  /// Once this is true, waiting for the worker ends in Interrupted.
  const std::atomic<bool>* interrupted = nullptr;
  /// Told now and then where a long case is. The engine is "" while the checker is at work.
  std::function<void(const std::string& engine, int step)> on_waiting;
};

/// A worker in a process of its own. A crash or a hang there is a finding, and the next request
/// starts a new process. Throws DeviceError if its engines cannot start.
std::unique_ptr<Worker> make_remote_worker(const RemoteOptions& options);

/// The other end. Answers requests until the supervisor has gone.
void serve(const std::function<Backends()>& open_backends, const Rules& rules = {});

}  // namespace lockstep::fuzz
