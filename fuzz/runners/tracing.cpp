#include "fuzz/runners/tracing.h"

#include <set>

namespace lockstep::fuzz {
namespace {

/// Passes all on to another machine. It looks at a value only as that goes, so that reading does
/// not disturb the state under test; and not even then, in a graph that keeps only its outputs.
struct Watcher final : Machine {
  Watcher(const Graph& graph, Machine& watched, Trace& into)
      : sees_all(graph.outputs().empty()), machine(watched), trace(into) {}

  void load(const Input& input) override {
    machine.load(input);
    live.insert(input.id);
  }
  void compute(const Step& step) override {
    machine.compute(step);
    live.insert(step.result);
  }
  HostTensor read(Id value) override { return *(trace.steps.back().read = look_at(value)); }
  void release(Id value) override {
    if (sees_all) look_at(value);
    live.erase(value);
    machine.release(value);
  }
  const HostTensor& look_at(Id value) {
    return *(trace.values[value] = std::make_shared<HostTensor>(machine.read(value)));
  }

  bool sees_all;
  Machine& machine;
  Trace& trace;
  /// In the order of their making, since the first that is spoilt may have spoilt the others.
  std::set<Id> live;
};

}  // namespace

std::optional<Refusal> attempt(const std::function<void()>& action) {
  using Reason = Refusal::Reason;
  try {
    action();
    return std::nullopt;
  } catch (const Refused& error) {
    return Refusal{error.reason, error.what()};
  } catch (const InvalidArgument& error) {
    return Refusal{Reason::invalid, error.what()};
  } catch (const LimitError& error) {
    return Refusal{Reason::limit, error.what()};
  } catch (const Unsupported& error) {
    return Refusal{Reason::unsupported, error.what()};
  } catch (const std::bad_alloc&) {
    throw;  // The process is short of memory, and no engine is to blame for that.
  } catch (const std::exception& error) {
    return Refusal{Reason::failure, error.what()};
  }
}

void trace_run(const Graph& graph, Machine& machine, const Measure& measure,
               const StepObserver& observer, Trace& trace) {
  Watcher watcher(graph, machine, trace);
  trace.values.resize(graph.value_count());
  const std::optional<Refusal> refusal = attempt([&] {
    execute(graph, watcher, [&](int number) {
      if (number > 0) measure(trace.steps.back());
      trace.steps.emplace_back();
      observer(number);
    });
  });
  trace.steps.back().refusal = refusal;
  measure(trace.steps.back());
  trace.ending.refusal = attempt([&] {
    for (const Id value : watcher.live) watcher.look_at(value);
    for (const Id value : watcher.live) machine.release(value);
  });
  measure(trace.ending);
}

}  // namespace lockstep::fuzz
