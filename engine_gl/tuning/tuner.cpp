#include "engine_gl/tuning/tuner.h"

#include <cfloat>
#include <cmath>

#include "common/base/at_exit.h"
#include "common/base/stopwatch.h"
#include "engine_gl/gl_engine.h"
#include "engine_gl/tuning/search.h"

namespace lockstep::gl {
namespace {

/// In loop steps. A smaller draw takes little more time than it takes to start one.
constexpr std::int64_t least_tuned_size = 1 << 14;

/// The values of a trial's inputs. Special values are tried apart from large ones, since a NaN
/// spreads through a network and hides every other fault.
enum class Values : std::uint8_t { usual, large, special };

/// The caller's own inputs may be zeros, which would show no fault. An integer may be an index or a
/// mask, and 0 and 1 serve as either.
std::vector<Tensor> random_inputs(Engine& engine, const GraphPlan& plan, Values kind) {
  const double most = kind == Values::large ? 1000 : 1;
  // Later inputs may be filters, whose special values a tile may or may not multiply by a border.
  bool wants_special = kind == Values::special;
  std::vector<Tensor> inputs;
  for (GraphPlan::Id id = 0; id < plan.inputs; ++id) {
    const TensorSpec& spec = plan[id].spec;
    const bool is_float = spec.dtype == DType::float32;
    const auto random = is_float ? Graph::Random{id, -most, most} : Graph::Random{id, 0, 2};
    HostTensor values = *Graph::Input{"", spec, random}.values();
    if (is_float && spec.shape.elements() > 0 && std::exchange(wants_special, false)) {
      const std::span<float> all = values.values<float>();
      all.front() = INFINITY;
      all.back() = -INFINITY;
      all[all.size() / 2] = NAN;
    }
    inputs.push_back(upload_constant(engine, values));
  }
  return inputs;
}

/// The bits of a NaN are the driver's to choose, and each stage may flush denormals or keep them.
std::size_t hash_of(HostTensor values) {
  if (values.dtype() == DType::float32) {
    for (float& value : values.values<float>())
      value = std::isnan(value) ? NAN : std::abs(value) < FLT_MIN ? 0 : value;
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
            std::span<const std::vector<Tensor>> input_sets)
      : device_(engine.workspace().device()),
        tape_(engine, plan, kernel, tunings),
        inputs_(input_sets.front()) {
    tape_.run_by_step(inputs_, Tape::Targets::poisoned, [&](const Tape::Step& step, auto& draw) {
      draw();
      HostTensor result = engine.workspace().download(step.result);
      const bool is_tunable = step.size >= least_tuned_size && is_varied(result);
      steps.push_back({step.call, hash_of(std::move(result)), step.shaders, is_tunable});
    });
    for (const std::vector<Tensor>& inputs : input_sets.subspan(1)) {
      auto seen = steps.begin();
      tape_.run_by_step(inputs, Tape::Targets::poisoned, [&](const Tape::Step& step, auto& draw) {
        draw();
        seen->result = 31 * seen->result + hash_of(engine.workspace().download(step.result));
        ++seen;
      });
    }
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
  const std::array inputs{random_inputs(engine, plan, Values::usual),
                          random_inputs(engine, plan, Values::large),
                          random_inputs(engine, plan, Values::special)};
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

std::int64_t lockstep::tuned_steps(Engine& engine) {
  return gl::GlEngine::from(engine).tuned_steps();
}

void lockstep::save_tuned_plan(Engine& engine, const std::string& path) {
  gl::GlEngine& own = gl::GlEngine::from(engine);
  gl::save_tunings(path, own.workspace().settings().device, own.tunings());
}
