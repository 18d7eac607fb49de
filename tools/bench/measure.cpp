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

  const bool half = result.engine().info().promises.half_storage;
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
    if (!(half ? allowed.as_half() : allowed).accepts(value)) {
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

std::vector<double> time_warm(Engine& engine, const Workload& workload, const Graph& graph,
                              double seconds) {
  NamedTensors inputs = graph.upload(engine);
  engine.wait();
  std::vector<double> times;
  // The first calls may build programs, so they do not count towards the time.
  constexpr std::size_t warming_calls = 3;
  for (double spent = 0; times.size() < 3 * warming_calls || spent < seconds * 1000;) {
    times.push_back(milliseconds([&] {
      for (const auto& [name, values] : workload.host_inputs) inputs[name] = engine.upload(*values);
      const NamedTensors results = graph.run(engine, inputs);
      for (const auto& [name, result] : results) {
        if (!workload.host_inputs.empty()) result.read();
      }
      engine.wait();
    }));
    if (times.size() > warming_calls) spent += times.back();
  }
  return times;
}

}  // namespace

Measurement summary_of(std::vector<double> times) {
  Measurement result{
      .first_ms = times.front(), .second_ms = times.at(1), .calls = std::ssize(times)};
  times.erase(times.begin());
  std::ranges::sort(times);
  result.median_ms = times[times.size() / 2];
  return result;
}

Measurement measure(Engine& engine, const Workload& workload, std::int64_t scale, double seconds) {
  const Graph graph = workload.graph(scale);
  Measurement result = summary_of(workload.cold ? time_cold(engine, workload)
                                                : time_warm(engine, workload, graph, seconds));
  result.name = workload.name;
  result.engine = engine.info().name;
  result.peak_bytes = engine.memory().peak_bytes;

  const Sampler sampler(engine, result.fault);
  graph.run(engine);
  return result;
}

}  // namespace lockstep::bench
