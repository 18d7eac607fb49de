#include "tools/bench/measure.h"

#include <lockstep/cpu.h>

#include "common/base/stopwatch.h"
#include "fuzz/check/checker.h"
#include "fuzz/report/render.h"

namespace lockstep::bench {
namespace {

double milliseconds(auto action) {
  const Stopwatch stopwatch;
  action();
  return stopwatch.seconds() * 1000;
}

std::vector<double> time_cold(Engine& engine, const Workload& workload) {
  constexpr int shapes = 22;
  std::vector<double> times(shapes);
  for (int variant = 0; variant < shapes; ++variant) {
    const Graph graph = workload.graph(variant);
    times[variant] = milliseconds([&] { graph.run(engine).begin()->second.read(); });
  }
  return times;
}

/// Runs a graph on its inputs that are not constant.
using Runnable = std::function<NamedTensors(const NamedTensors&)>;

Runnable runnable(Engine& engine, const Graph& graph, const std::optional<CompileOptions>& passes) {
  if (passes) return compile(graph, engine, *passes);
  NamedTensors weights = graph.upload(engine);
  for (const Graph::Input& input : graph.inputs()) {
    if (!input.is_constant) weights.erase(input.name);
  }
  return [&engine, &graph, weights](NamedTensors inputs) {
    inputs.insert(weights.begin(), weights.end());
    return graph.run(engine, inputs);
  };
}

/// The first call includes making `run`.
std::vector<double> time_warm(Engine& engine, const Workload& workload, const Graph& graph,
                              const Timing& timing, Runnable& run) {
  const auto upload = [&] {
    NamedTensors inputs;
    for (const Graph::Input& input : graph.inputs()) {
      if (!input.is_constant) inputs[input.name] = engine.upload(*input.values());
    }
    return inputs;
  };
  const NamedTensors resident = workload.starts_on_host ? NamedTensors() : upload();
  engine.wait();
  std::vector<double> times;
  // The first calls may build programs, so they do not count towards the time.
  constexpr std::size_t warming_calls = 3;
  for (double spent = 0; times.size() < 3 * warming_calls || spent < timing.seconds * 1000;) {
    times.push_back(milliseconds([&] {
      if (!run) run = runnable(engine, graph, timing.passes);
      const NamedTensors results = workload.starts_on_host ? run(upload()) : run(resident);
      for (const auto& [name, result] : results) {
        if (workload.starts_on_host) result.read();
      }
      engine.wait();
    }));
    if (times.size() > warming_calls) spent += times.back();
  }
  return times;
}

/// Its weights, and the most that its other values take at once when each step runs alone.
std::int64_t needed_bytes(const Graph& graph) {
  std::vector<std::int64_t> bytes(graph.value_count());
  std::int64_t weights = 0;
  std::int64_t live = 0;
  for (const Graph::Input& input : graph.inputs())
    (input.is_constant ? weights : bytes[input.id]) += input.spec.bytes();
  for (const std::int64_t size : bytes) live += size;
  std::int64_t most = live;
  const auto releases = releases_of(graph);
  for (std::size_t number = 1; number < releases.size(); ++number) {
    const Graph::Step& step = graph.steps()[number - 1];
    if (step.computes()) live += bytes[step.result] = graph.spec_of(step.result).bytes();
    most = std::max(most, live);
    for (const Graph::Id value : releases[number]) live -= bytes[value];
  }
  return weights + most;
}

}  // namespace

Measurement summary_of(std::vector<double> times) {
  Measurement result{
      .first_ms = times.front(), .second_ms = times.at(1), .calls = std::ssize(times)};
  times.erase(times.begin());
  std::ranges::sort(times);
  result.slowest_later_ms = times.back();
  result.median_ms = times[times.size() / 2];
  return result;
}

Measurement measure(Engine& engine, const Workload& workload, const Timing& timing) {
  const Graph graph = workload.graph(timing.scale);
  Runnable run;
  Measurement result = summary_of(workload.cold ? time_cold(engine, workload)
                                                : time_warm(engine, workload, graph, timing, run));
  result.name = workload.name;
  result.engine = engine.info().name;
  result.compiled = run && timing.passes;
  result.peak_bytes = engine.memory().peak_bytes;
  result.needed_bytes = needed_bytes(graph);
  return result;
}

void check(const std::shared_ptr<fuzz::Backend>& backend, const fuzz::Case& test_case,
           Measurement& result) {
  try {
    const fuzz::Verdict verdict =
        fuzz::Checker({backend}, {.simulator = cpu_engine_factory()})(test_case);
    if (!verdict.findings.empty())
      result.fault = verdict.findings[0].op + ": " + verdict.findings[0].message;
    result.unchecked =
        verdict.unproven.empty() ? verdict.reason : "unproven at " + fuzz::unproven_text(verdict);
  } catch (const InvalidArgument& too_much_work) {
    result.unchecked = too_much_work.what();
  }
}

}  // namespace lockstep::bench
