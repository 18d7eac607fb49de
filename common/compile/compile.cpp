#include "common/base/at_exit.h"
#include "common/base/text.h"
#include "common/compile/passes.h"

namespace lockstep {
namespace {

GraphPlan optimised(const Graph& graph, Engine& engine, const CompileOptions& options) {
  GraphPlan plan(graph, options);
  const auto run = [&](const char* name, bool is_on, auto pass, auto&... more) {
    if (const std::int64_t count = is_on ? pass(plan, more...) : 0) plan.passes[name] += count;
  };
  // Where results are held as halves, so would the norm's factor be.
  const bool holds_floats = engine.info().promises.storage() == FloatFormat::float32;
  run("fold_batch_norms", options.fold_batch_norms && holds_floats, fold_batch_norms);
  run("change_layout", options.change_layout, change_layout, engine);
  run("merge_moves", options.merge_moves, merge_moves);
  run("fuse_dequantise", options.fuse_dequantise, fuse_dequantise);
  run("fold_constants", options.fold_constants, fold_constants, engine);
  run("fuse_chains", options.fuse_chains, fuse_chains);
  run("fuse_attention", options.fuse_attention, fuse_attention);
  run("fuse_products", options.fuse_products, fuse_products);
  return plan;
}

}  // namespace

struct Compiled::State {
  /// For the format in which the engine now holds floats.
  void prepare() {
    engine->owner_->claim();
    replay.reset();
    defaults.clear();
    // What is folded here is none of the user's own work.
    const AtExit restore([this, observers = std::exchange(engine->observers_, {})] {
      engine->observers_ = observers;
    });
    GraphPlan plan = optimised(graph, *engine, options);
    replay = engine->record(plan);
    storage = engine->chosen_storage_;
    passes = replay ? plan.passes : PathCounts();
    held.clear();
    for (const GraphPlan::Step& step : plan.steps) {
      if (step.computes() && step.origin != Graph::none) held.push_back(step.origin);
    }
  }

  const Tensor& default_of(const Graph::Input& input) {
    Tensor& known = defaults[input.name];
    if (!known.has_value()) known = upload_constant(*engine, *input.values());
    return known;
  }

  NamedTensors call(const NamedTensors& given) {
    engine->owner_->claim();
    for (const auto& [name, tensor] : given) graph.check_input(name, tensor, *engine);
    if (storage != engine->chosen_storage_) prepare();
    std::vector<Tensor> inputs;
    inputs.reserve(variables.size());
    std::size_t taken = 0;
    for (const Graph::Input* input : variables) {
      const auto found = given.find(input->name);
      taken += found != given.end() ? 1 : 0;
      inputs.push_back(found != given.end() ? found->second : default_of(*input));
    }
    if (taken < given.size()) refuse_constants(given);
    if (!replay || !engine->observers_.empty()) return run_each_step(given);
    const std::vector<Tensor> results = replay->run(inputs);
    NamedTensors named;
    for (std::size_t i = 0; i < results.size(); ++i) named.emplace(result_names[i], results[i]);
    return named;
  }

  void refuse_constants(const NamedTensors& given) const {
    for (const Graph::Input& input : graph.inputs()) {
      require(!input.is_constant || !given.contains(input.name), "the input {} is a constant",
              quote(input.name));
    }
  }

  NamedTensors run_each_step(NamedTensors given) {
    for (const Graph::Input& input : graph.inputs()) {
      if (!given.contains(input.name)) given[input.name] = default_of(input);
    }
    return graph.run(*engine, given);
  }

  // First, so that the engine outlives what is on it.
  std::shared_ptr<Engine> engine;
  Graph graph;
  CompileOptions options;
  std::vector<const Graph::Input*> variables;
  std::vector<std::string> result_names;

  std::optional<FloatFormat> storage;
  /// Null on an engine that records nothing.
  std::unique_ptr<Replay> replay;
  /// For inputs that a call leaves out.
  NamedTensors defaults;
  PathCounts passes;
  std::vector<Graph::Id> held;
};

NamedTensors Compiled::operator()(const NamedTensors& given) const { return state().call(given); }
const PathCounts& Compiled::passes() const { return state().passes; }
const std::vector<Graph::Id>& Compiled::held() const { return state().held; }

Compiled::State& Compiled::state() const {
  require(state_ != nullptr, "the handle holds no compiled graph");
  return *state_;
}

Compiled compile(const Graph& graph, Place place, const CompileOptions& options) {
  Compiled compiled;
  compiled.state_ =
      std::make_shared<Compiled::State>(Compiled::State{place->shared_from_this(), graph, options});
  Compiled::State& state = *compiled.state_;
  for (const Graph::Input& input : state.graph.inputs()) {
    if (!input.is_constant) state.variables.push_back(&input);
  }
  for (const Graph::Id result : graph.results())
    state.result_names.push_back(graph.name_of(result));
  state.prepare();
  return compiled;
}

}  // namespace lockstep
