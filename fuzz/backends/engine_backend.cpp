#include "fuzz/backends/engine_backend.h"

#include "common/base/stopwatch.h"
#include "fuzz/backends/compiling.h"
#include "fuzz/backends/tracing.h"

namespace lockstep::fuzz {
namespace {

/// Keeps count of the allocations that its tensors hold.
class CountingMachine final : public EngineMachine {
 public:
  explicit CountingMachine(Engine& engine) : EngineMachine(engine), engine_(engine) {}

  MemorySample sample() const { return {engine_.memory(), held_}; }

  void load(const Input& input) override {
    EngineMachine::load(input);
    count(input.id, 1);
  }
  void compute(const Step& step) override {
    try {
      EngineMachine::compute(step);
    } catch (const Unsupported& error) {
      if (engine_.supports(*step.row)) throw Refused(Refusal::Reason::failure, error.what());
      throw;
    }
    count(step.result, 1);
  }
  void release(Id value) override {
    count(value, -1);
    EngineMachine::release(value);
  }

 private:
  void count(Id value, int change) {
    const Storage* storage = tensor(value).storage().get();
    if (storage == nullptr) return;
    const int holders = holders_[storage] += change;
    if (holders == 0 || holders == change) held_ += {change, change * storage->bytes()};
  }

  Engine& engine_;
  std::unordered_map<const Storage*, int> holders_;
  Usage held_;
};

class EngineBackend final : public Backend {
 public:
  EngineBackend(EngineFactory factory, Dict settings)
      : factory_(std::move(factory)),
        settings_(std::move(settings)),
        usual_(factory_({})->info()) {}

  const std::string& name() const override { return usual_.name; }
  EngineInfo describe(const Dict& settings) override {
    EngineInfo info = factory_(settings)->info();
    if (info.compiles) std::ranges::copy(pass_paths(), std::back_inserter(info.paths));
    return info;
  }
  bool compiles(const Case& test_case) const override {
    const auto choice = settings_for(test_case).compile;
    return usual_.compiles && test_case.graph.invalid_step() == 0 &&
           (choice ? choice->holds_for(name()) : test_case.is_network);
  }

  void explain(Finding& finding, const Case& /*test_case*/, const Recurs& recurs) override {
    for (const std::string& path : finding.paths) {
      if (!finding.passes || !is_pass(path)) continue;
      const std::string pass = path.substr(pass_prefix.size());
      if (!recurs({{pass, false}})) finding.passes->push_back(pass);
    }
  }

  Trace run(const Case& test_case, const StepObserver& observer) override {
    observer(0);
    std::shared_ptr<Engine> engine;
    const auto refusal = attempt(test_case.graph, [&] { engine = factory_(test_case.settings); });
    if (refusal) return {.steps = {{refusal}}};

    CountingMachine machine(*engine);
    EngineInfo info = engine->info();
    Trace trace{.promises = info.promises,
                .thresholds = std::move(info.thresholds),
                .before = machine.sample()};
    const std::int64_t compiled_before = engine->compiled_programs();
    const Measure measure = [&, since = Stopwatch()](StepTrace& step) mutable {
      if (test_case.is_network && !step.refusal) {
        engine->wait();
        step.seconds = std::exchange(since, {}).seconds();
      }
      step.paths = engine->take_paths();
      step.memory = machine.sample();
      engine->reset_peak();
    };
    engine->reset_peak();
    if (compiles(test_case)) {
      trace_compiled(test_case.graph, *engine, settings_for(test_case), observer, trace);
    } else {
      trace_run(test_case.graph, machine, measure, observer, trace);
    }
    trace.compiled_programs = engine->compiled_programs() - compiled_before;
    return trace;
  }

 private:
  CompileSettings settings_for(const Case& test_case) const {
    return parse_fields<CompileSettings>(settings_.overlaid(test_case.settings));
  }

  EngineFactory factory_;
  Dict settings_;
  EngineInfo usual_;
};

}  // namespace

std::shared_ptr<Backend> make_engine_backend(const EngineFactory& factory, const Dict& settings) {
  return std::make_shared<EngineBackend>(factory, settings);
}

}  // namespace lockstep::fuzz
