#include "engine_gl/tuning/tuner.h"

#include <cmath>

#include "common/base/at_exit.h"
#include "common/base/stopwatch.h"
#include "engine_gl/gl_engine.h"
#include "engine_gl/tuning/search.h"

namespace lockstep::gl {
namespace {

/// In loop steps. A smaller draw takes little more time than it takes to start one.
constexpr std::int64_t least_tuned_size = 1 << 14;

/// The caller's own inputs may be zeros, which would show no fault. An integer may be an index or a
/// mask, and 0 and 1 serve as either.
std::vector<Tensor> random_inputs(Engine& engine, const GraphPlan& plan) {
  std::vector<Tensor> inputs;
  for (GraphPlan::Id id = 0; id < plan.inputs; ++id) {
    const TensorSpec& spec = plan[id].spec;
    const Graph::Random random =
        spec.dtype == DType::float32 ? Graph::Random{id, -1, 1} : Graph::Random{id, 0, 2};
    inputs.push_back(upload_constant(engine, *Graph::Input{"", spec, random}.values()));
  }
  return inputs;
}

/// The bits of a NaN are the driver's to choose.
std::size_t hash_of(HostTensor values) {
  if (values.dtype() == DType::float32) {
    std::ranges::replace_if(
        values.values<float>(), [](float value) { return std::isnan(value); }, NAN);
  }
  const std::span<const std::byte> bytes = values.bytes();
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// Whether at least one element in 16 is a number, and another than the one before it.
bool is_varied(const HostTensor& values) {
  return with_element_type(values.dtype(), [&]<class T>(T) {
    const std::span<const T> all = values.values<T>();
    std::size_t changes = 0;
    for (std::size_t i = 1; i < all.size(); ++i)
      changes += std::isfinite(static_cast<double>(all[i])) && all[i] != all[i - 1] ? 1 : 0;
    return changes >= all.size() / 16;
  });
}

class TapeTrial final : public Trial {
 public:
  TapeTrial(GlEngine& engine, GraphPlan plan, const Tape::Kernel& kernel, const Tunings& tunings,
            std::span<const Tensor> inputs)
      : device_(engine.workspace().device()),
        tape_(engine, plan, kernel, tunings),
        inputs_(inputs) {
    tape_.run_by_step(inputs_, Tape::Targets::poisoned, [&](const Tape::Step& step, auto& draw) {
      draw();
      HostTensor result = engine.workspace().download(step.result);
      const bool is_tunable = step.size >= least_tuned_size && is_varied(result);
      steps.push_back({step.call, hash_of(std::move(result)), step.shaders, is_tunable});
    });
  }

  ByCall<double> time_steps() override {
    ByCall<double> times;
    tape_.run_by_step(inputs_, Tape::Targets::as_they_are, [&](const Tape::Step& step, auto& draw) {
      times[step.call] += seconds_of(draw);
    });
    return times;
  }

  double time_whole() override {
    return seconds_of([&] { tape_.run(inputs_); });
  }

 private:
  double seconds_of(const std::function<void()>& draws) {
    const Stopwatch stopwatch;
    draws();
    device_.wait();
    return stopwatch.seconds();
  }

  GlDevice& device_;
  Tape tape_;
  std::span<const Tensor> inputs_;
};

}  // namespace

TuningReport tune(GlEngine& engine, const GraphPlan& plan, const Tape::Kernel& kernel,
                  Tunings& tunings) {
  const Stopwatch stopwatch;
  Workspace& workspace = engine.workspace();
  // The trials are none of the user's own work.
  const AtExit tidy([&, paths = workspace.paths()] {
    workspace.paths() = paths;
    workspace.pool().trim();
  });
  const std::vector<Tensor> inputs = random_inputs(engine, plan);
  return search({.build =
                     [&](const Tunings& tried) {
                       return std::make_unique<TapeTrial>(engine, plan, kernel, tried, inputs);
                     },
                 .candidates = candidates_for(workspace.settings()),
                 .seconds_left = [&] { return plan.options.tune_seconds - stopwatch.seconds(); }},
                tunings);
}

}  // namespace lockstep::gl

std::vector<lockstep::TuningReport> lockstep::take_tuning_reports(Engine& engine) {
  return gl::GlEngine::from(engine).take_tuning_reports();
}

void lockstep::save_tuned_plan(Engine& engine, const std::string& path) {
  gl::GlEngine& own = gl::GlEngine::from(engine);
  gl::save_tunings(path, own.workspace().settings().device, own.tunings());
}
