#include "fuzz/backends/engine_backend.h"

#include "common/base/stopwatch.h"
#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/backends/tracing.h"
#include "fuzz/case/case_files.h"

namespace lockstep::fuzz {
namespace {

/// A check calls a compiled graph three times, which is not worth a copy of all of a large model.
constexpr std::int64_t most_packed_bytes = std::int64_t{512} << 20;

void call_compiled(const Graph& graph, Engine& engine, const CompileOptions& options,
                   const std::function<void()>& beat, Trace& trace) {
  const Compiled compiled = compile(graph, engine, options);
  trace.exposable = compiled.held();
  for (const auto& [pass, count] : compiled.passes())
    trace.steps.back().paths[std::string(pass_prefix) + pass] = count;
  const auto call = [&](bool on_zeros) {
    beat();
    NamedTensors given;
    for (const Input& input : graph.inputs()) {
      if (!input.is_constant)
        given[input.name] = engine.upload(on_zeros ? HostTensor(input.spec) : *input.values());
    }
    return compiled(given);
  };
  call(true);
  const NamedTensors results = call(false);
  const Usage before = engine.memory().live;
  call(true);
  if (const Usage left = engine.memory().live - before; left != Usage())
    throw Error(fmt::format("a warm call left {} allocations of {} bytes", left.count, left.bytes));
  for (const Id result : graph.results())
    trace.values[result] = std::make_shared<HostTensor>(results.at(graph.name_of(result)).read());
}

/// Compiles the graph and calls it, between calls with other inputs that must not disturb it. All
/// that it took is put down to the last step.
void trace_compiled(const Graph& graph, Engine& engine, const CompileOptions& options,
                    const StepObserver& observer, Trace& trace) {
  trace.is_compiled = true;
  trace.values.resize(graph.value_count());
  trace.steps.resize(graph.steps().size() + 1);
  const auto beat = [&] { observer(static_cast<int>(graph.steps().size())); };
  beat();
  StepTrace& last = trace.steps.back();
  last.refusal = attempt(graph, [&] { call_compiled(graph, engine, options, beat, trace); });
  last.paths.merge(engine.take_paths());
  trace.ending.memory = {engine.memory()};
  // Another layout may need more texels, and it is no longer known for which step.
  for (Id value = 0; last.refusal && value < graph.value_count(); ++value) {
    if (last.refusal->reason == Refusal::Reason::limit &&
        graph.spec_of(value).shape.elements() > trace.promises.elements)
      last.refusal->reason = Refusal::Reason::unsupported;
  }
}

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
  EngineBackend(EngineFactory factory, Dict settings, std::string_view examples)
      : factory_(std::move(factory)),
        settings_(std::move(settings)),
        examples_(examples),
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

  std::vector<Case> examples() const override {
    return collect<Case>(lines_of(examples_),
                         [](std::string_view line) { return case_from_json(parse_json(line)); });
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
    auto settings = parse_fields<CompileSettings>(settings_.overlaid(test_case.settings));
    settings.packed_bytes = most_packed_bytes;
    return settings;
  }

  EngineFactory factory_;
  Dict settings_;
  std::string_view examples_;
  EngineInfo usual_;
};

}  // namespace

std::vector<std::string> pass_paths() {
  return collect<std::string>(describe_fields<CompileOptions>(), [](const FieldInfo& pass) {
    return std::string(pass_prefix).append(pass.name);
  });
}

std::shared_ptr<Backend> make_engine_backend(const EngineFactory& factory, const Dict& settings,
                                             std::string_view examples) {
  return std::make_shared<EngineBackend>(factory, settings, examples);
}

}  // namespace lockstep::fuzz
