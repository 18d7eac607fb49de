#include "tools/bench/measure.h"

#include <algorithm>

#include "common/split_mix.h"
#include "common/text.h"
#include "fuzz/campaign/worker.h"

namespace lockstep::bench {
namespace {

using Tensors = std::map<std::string, Tensor>;
/// Gets a step, its operands and its result.
using Inspector = std::function<void(const fuzz::Step&, const std::vector<Tensor>&, const Tensor&)>;

/// A program that is ready to run, as a user's own calls would be.
class Prepared {
 public:
  explicit Prepared(fuzz::Case program) : program_(std::move(program)) {
    for (const fuzz::Input& input : program_.inputs) values_.push_back(input.values());
    for (const fuzz::Step& step : program_.steps)
      options_.push_back(builtin_ops().at(step.op).parse(step.attributes));
  }

  Tensors upload(Engine& engine) const {
    Tensors inputs;
    for (std::size_t i = 0; i < values_.size(); ++i)
      inputs[program_.inputs[i].name] = engine.upload(values_[i]);
    return inputs;
  }

  /// Each step reads inputs and the result before it, which is then released.
  Tensor run(Engine& engine, const Tensors& inputs, const Inspector& inspect = {}) const {
    Tensor last;
    for (std::size_t i = 0; i < options_.size(); ++i) {
      const fuzz::Step& step = program_.steps[i];
      std::vector<Tensor> operands;
      operands.reserve(step.in.size());
      for (const std::string& name : step.in)
        operands.push_back(inputs.contains(name) ? inputs.at(name) : last);
      last = engine.run(builtin_ops().at(step.op), operands, options_[i]);
      if (inspect) inspect(step, operands, last);
    }
    return last;
  }

 private:
  fuzz::Case program_;
  std::vector<HostTensor> values_;
  std::vector<std::any> options_;
};

/// The whole reference of a large product would take minutes, so its corners and a sample do.
std::string fault_in(const fuzz::Step& step, const std::vector<Tensor>& tensors,
                     const Tensor& result) {
  std::vector<HostTensor> values;
  values.reserve(tensors.size());
  std::vector<const HostTensor*> pointers;
  pointers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) pointers.push_back(&values.emplace_back(tensor.read()));
  const fuzz::Operands operands(pointers, 0);
  const std::any options = builtin_ops().at(step.op).parse(step.attributes);
  const fuzz::Expected expected =
      fuzz::builtin_references().at(step.op).evaluate(operands, options);
  const HostTensor got = result.read();
  if (!std::ranges::equal(got.shape(), expected.sizes)) return step.op + " has the wrong shape";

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
      return fmt::format("{} at {} is {}, not {}", step.op, to_string(at), value, allowed.value);
    }
  }
  return "";
}

double milliseconds(auto action) {
  const fuzz::Stopwatch stopwatch;
  action();
  return stopwatch.seconds() * 1000;
}

std::vector<double> time_cold(Engine& engine, const Workload& workload) {
  constexpr int shapes = 22;
  std::vector<double> times(shapes);
  for (int variant = 0; variant < shapes; ++variant) {
    const Prepared program(workload.program(variant));
    times[variant] = milliseconds([&] { program.run(engine, program.upload(engine)).read(); });
  }
  return times;
}

std::vector<double> time_warm(Engine& engine, const Prepared& program, double seconds) {
  const Tensors inputs = program.upload(engine);
  engine.wait();
  std::vector<double> times;
  // The first calls may build programs, so they do not count towards the time.
  constexpr std::size_t warming_calls = 3;
  for (double spent = 0; times.size() < 3 * warming_calls || spent < seconds * 1000;) {
    times.push_back(milliseconds([&] {
      const Tensor result = program.run(engine, inputs);
      engine.wait();
    }));
    if (times.size() > warming_calls) spent += times.back();
  }
  return times;
}

}  // namespace

Measurement measure(Engine& engine, const Workload& workload, std::int64_t scale, double seconds) {
  const Prepared program(workload.program(scale));
  std::vector<double> times =
      workload.cold ? time_cold(engine, workload) : time_warm(engine, program, seconds);
  Measurement result{.name = workload.name,
                     .engine = engine.info().name,
                     .first_ms = times.front(),
                     .second_ms = times.at(1),
                     .calls = std::ssize(times),
                     .peak_bytes = engine.memory().peak_bytes};
  times.erase(times.begin());
  std::ranges::sort(times);
  result.median_ms = times[times.size() / 2];

  program.run(
      engine, program.upload(engine),
      [&](const fuzz::Step& step, const std::vector<Tensor>& operands, const Tensor& answer) {
        if (result.fault.empty()) result.fault = fault_in(step, operands, answer);
      });
  return result;
}

}  // namespace lockstep::bench
