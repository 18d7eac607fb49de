#pragma once

#include <atomic>

#include "fuzz/workers/worker.h"

namespace lockstep::fuzz {

struct RemoteOptions {
  /// A program that calls `serve`, and its arguments.
  std::vector<std::string> command;
  /// An engine that spends longer on one step hangs.
  Seconds timeout{120};
  /// Once this is true, waiting for the worker ends in Interrupted.
  const std::atomic<bool>* interrupted = nullptr;
  /// Told now and then where a long case is. The engine is "" while the judge is at work.
  std::function<void(const std::string& engine, int step)> on_waiting;
};

/// A worker in a process of its own. A crash or a hang there is a finding, and the next request
/// starts a new process. Throws DeviceError if its engines cannot start.
std::unique_ptr<Worker> make_remote_worker(const RemoteOptions& options);

/// The other end. Answers requests until the supervisor has gone.
void serve(const std::function<Backends()>& open_backends, const Rules& rules = {});

}  // namespace lockstep::fuzz
