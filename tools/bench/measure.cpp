#include "tools/bench/measure.h"

#include "common/base/split_mix.h"
#include "common/base/text.h"
#include "fuzz/runners/worker.h"

namespace lockstep::bench {
namespace {

/// The whole reference of a large product would take minutes, so its corners and a sample do.
std::string fault_in(const Call& call, const Tensor& result) {
  std::vector<std::shared_ptr<const fuzz::Operand>> values;
  for (const Tensor& tensor : call.operands)
    values.push_back(tensor.has_value() ? std::make_shared<fuzz::Operand>(tensor.read()) : nullptr);
  const fuzz::Operands operands(values);
  const fuzz::Expected expected =
      fuzz::builtin_entries().at(call.op.name).reference(operands, call.any_options);
  const HostTensor got = result.read();
  if (!std::ranges::equal(got.shape(), expected.sizes))
    return call.op.name + " has the wrong shape";

  const FloatFormat storage = result.engine().info().promises.storage();
  SplitMix numbers(1);
  for (std::int64_t sample = 0; sample < std::min<std::int64_t>(got.elements(), 300); ++sample) {
    fuzz::Index at = expected.sizes;
    for (int axis = 0; axis < at.rank(); ++axis) {
      const std::int64_t size = at[axis];
      at[axis] = sample < 16 ? (sample >> axis & 1) * (size - 1)
                             : static_cast<std::int64_t>(numbers.next() % size);
    }
    fuzz::Allowed allowed = expected.at(at);
    // The bound of millions of terms in any order would pass anything, and no engine is that bad.
    if (allowed.weak)
      allowed = fuzz::Allowed(allowed.value).widened(0, std::abs(allowed.value) / 1000 + 0.01);
    const double value = got.at(flat_index(at, expected.sizes));
    if (!allowed.stored_as(storage).accepts(value)) {
      return fmt::format("{} at {} is {}, not {}", call.op.name, to_string(at), value,
                         allowed.value);
    }
  }
  return "";
}

/// Notes the first fault among the ops that run while it lives.
struct Sampler final : EngineObserver {
  Sampler(Engine& engine, std::string& into)
      : EngineObserver(engine.shared_from_this()), fault(into) {}

  void ran(const Call& call, const Tensor& result) override {
    if (fault.empty()) fault = fault_in(call, result);
  }

  std::string& fault;
};

double milliseconds(auto action) {
  const fuzz::Stopwatch stopwatch;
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

/// A coarse net, under results whose steps were not seen. `check` is the proof.
std::string fault_between(const NamedTensors& compiled, const NamedTensors& eager) {
  for (const auto& [name, tensor] : eager) {
    const HostTensor wanted = tensor.read();
    const HostTensor got = compiled.at(name).read();
    double distance = 0;
    double size = 0;
    for (std::int64_t i = 0; i < wanted.elements(); ++i) {
      if (!std::isfinite(wanted.at(i))) continue;
      distance += std::abs(got.at(i) - wanted.at(i));
      size += std::abs(wanted.at(i));
    }
    if (!(distance <= size / 100))
      return fmt::format("compiled, {} is over 1% off what its steps give", quote(name));
  }
  return "";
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
  result.unchecked = workload.unchecked;
  result.engine = engine.info().name;
  result.compiled = run && timing.passes;
  result.peak_bytes = engine.memory().peak_bytes;
  result.needed_bytes = needed_bytes(graph);

  const NamedTensors compiled = result.compiled ? run({}) : NamedTensors();
  const Sampler sampler(engine, result.fault);
  const NamedTensors eager = graph.run(engine);
  if (result.compiled && result.fault.empty()) result.fault = fault_between(compiled, eager);
  return result;
}

}  // namespace lockstep::bench
