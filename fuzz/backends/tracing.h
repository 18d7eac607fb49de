#pragma once

#include "fuzz/check/backend.h"

namespace lockstep::fuzz {

/// For a machine that knows the reason better than the type of an error could tell.
struct Refused : Error {
  Refused(Refusal::Reason why, const std::string& message) : Error(message), reason(why) {}

  Refusal::Reason reason;
};

/// Whether this process could get so much more memory.
bool has_room_for(std::size_t bytes);

/// What `action` throws, if it does. No engine is to blame where this process is short of memory,
/// and std::bad_alloc goes on.
std::optional<Refusal> attempt(const std::function<void()>& action);
/// The same for an engine in this process, which is to blame if it runs out of ample memory.
std::optional<Refusal> attempt(const Graph& graph, const std::function<void()>& action);

/// Fills in what a step has taken, as it ends.
using Measure = std::function<void(StepTrace&)>;

/// Executes the graph up to the first refusal, then reads and releases what is live. It adds the
/// steps, the values and the ending to `trace`.
void trace_run(const Graph& graph, Machine& machine, const Measure& measure,
               const StepObserver& observer, Trace& trace);

}  // namespace lockstep::fuzz
