#include "fuzz/backends/tracing.h"

#include <sys/mman.h>

#include <set>
#include <system_error>

#include "common/tensor/read_only.h"

namespace lockstep::fuzz {
namespace {

/// When a run ends with more than this, each value is released as soon as it has been read.
constexpr std::int64_t most_bytes_held_twice = 128 << 20;

/// Passes all on to another machine. It looks at a value only as that goes, so that reading does
/// not disturb the state under test; and not even then, in a graph that keeps only its outputs.
struct Watcher final : Machine {
  Watcher(const Graph& graph, Machine& watched, Trace& into)
      : sees_all(graph.outputs().empty()), machine(watched), trace(into) {}

  void load(const Input& input) override {
    machine.load(input);
    live.insert(input.id);
    if (const auto* listed = std::get_if<Listed>(&input.source)) given[input.id] = *listed;
  }
  void compute(const Step& step) override {
    machine.compute(step);
    if (step.op == "reshape") reshaped[step.result] = step.operands[0];
    live.insert(step.result);
  }
  HostTensor read(Id value) override { return *(trace.steps.back().read = look_at(value)); }
  void release(Id value) override {
    if (sees_all) look_at(value);
    live.erase(value);
    machine.release(value);
  }
  const HostTensor& look_at(Id value) {
    return *(trace.values[value] = without_copy(value, machine.read(value)));
  }
  /// An input or a reshape whose bytes have come back unchanged needs no second copy.
  Listed without_copy(Id value, HostTensor held) {
    const auto input = given.find(value);
    if (input != given.end() && *input->second == held) return input->second;
    const auto source = reshaped.find(value);
    const Listed earlier = source == reshaped.end() ? nullptr : trace.values[source->second];
    if (earlier && earlier->spec().bytes() == held.spec().bytes()) {
      if (HostTensor view = view_of(earlier, held.spec()); view == held) held = std::move(view);
    }
    return std::make_shared<HostTensor>(std::move(held));
  }

  bool sees_all;
  Machine& machine;
  Trace& trace;
  /// In the order of their making, since the first that is spoilt may have spoilt the others.
  std::set<Id> live;
  std::unordered_map<Id, Listed> given;
  std::unordered_map<Id, Id> reshaped;
};

/// An engine is to blame for a lack of memory only if there is far more than the graph can need.
bool has_ample_room_for(const Graph& graph) {
  std::int64_t largest = 4 << 20;
  std::int64_t all = 0;
  for (Id value = 0; value < graph.value_count(); ++value) {
    largest = std::max(largest, graph.spec_of(value).bytes());
    all += graph.spec_of(value).bytes();
  }
  return has_room_for(64 * largest + 4 * all);
}

}  // namespace

bool has_room_for(std::size_t bytes) {
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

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
    throw;
  } catch (const std::system_error& error) {
    // That is how a thread fails to start, without room for its stack.
    if (error.code() == std::errc::resource_unavailable_try_again) throw std::bad_alloc();
    return Refusal{Reason::failure, error.what()};
  } catch (const std::exception& error) {
    return Refusal{Reason::failure, error.what()};
  }
}

std::optional<Refusal> attempt(const Graph& graph, const std::function<void()>& action) {
  return attempt([&] {
    try {
      action();
    } catch (const OutOfMemory&) {
      if (!has_ample_room_for(graph)) throw std::bad_alloc();
      throw;
    } catch (const std::bad_alloc&) {
      if (!has_ample_room_for(graph)) throw;
      throw Refused(Refusal::Reason::failure, "it asked for far more memory than the step needs");
    }
  });
}

void trace_run(const Graph& graph, Machine& machine, const Measure& measure,
               const StepObserver& observer, Trace& trace) {
  Watcher watcher(graph, machine, trace);
  trace.values.resize(graph.value_count());
  const std::optional<Refusal> refusal = attempt(graph, [&] {
    execute(graph, watcher, [&](int number) {
      if (number > 0) measure(trace.steps.back());
      trace.steps.emplace_back();
      observer(number);
    });
  });
  trace.steps.back().refusal = refusal;
  measure(trace.steps.back());
  trace.ending.refusal = attempt(graph, [&] {
    std::int64_t bytes = 0;
    for (const Id value : watcher.live) bytes += graph.spec_of(value).bytes();
    const bool releases_early = bytes > most_bytes_held_twice;
    for (const Id value : watcher.live) {
      watcher.look_at(value);
      if (releases_early) machine.release(value);
    }
    if (releases_early) return;
    for (const Id value : watcher.live) machine.release(value);
  });
  measure(trace.ending);
}

}  // namespace lockstep::fuzz
