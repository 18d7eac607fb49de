#include "fuzz/case/case_files.h"
#include "fuzz/check/edges.h"
#include "fuzz/generate/generator.h"
#include "fuzz/onnx/generate/generator.h"
#include "fuzz/onnx/shrink/edits.h"
#include "fuzz/workers/worker.h"

namespace lockstep::fuzz {
namespace {

/// Long enough to hide the cost of a reply, and short enough for a live progress line.
constexpr double batch_seconds = 0.5;
constexpr Seconds time_to_shrink_a_model(20);

class LocalWorker final : public Worker {
 public:
  LocalWorker(const Backends& backends, const Rules& rules, Progress progress)
      : backends_(backends), checker_(backends, rules), progress_(std::move(progress)) {
    for (const auto& backend : backends_) add_engine(*backend);
  }

  std::vector<EngineSummary> engines() override { return engines_; }

  Case generate(const Plan& plan, std::int64_t index) override {
    return generator_for(plan)(index);
  }

  Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) override {
    const Stopwatch stopwatch;
    const auto generate_case = generator_for(plan);
    Batch batch;
    for (const std::int64_t index : indices) {
      // A huge case starts a batch, so that it can be given a fresh process.
      if (!batch.findings.empty() || !batch.left.empty() ||
          (batch.tally.cases() > 0 &&
           (stopwatch.seconds() > batch_seconds || is_huge_case(index)))) {
        batch.left.push_back(index);
        continue;
      }
      progress_(index, nullptr, 0);
      Case test_case;
      Verdict verdict = check(index, batch.tally, [&] { return test_case = generate_case(index); });
      if (test_case.model) account_for_nodes(test_case, index, verdict, batch.tally);
      if (verdict.findings.empty()) batch.tally.count(verdict);
      std::tie(batch.failed_index, batch.findings) = std::tie(index, verdict.findings);
    }
    return batch;
  }

  Verdict check(const Case& test_case, Tally& tally) override {
    return check(-1, tally, [&] { return test_case; });
  }

 private:
  void add_engine(Backend& backend) {
    const EngineInfo engine = backend.describe({});
    builds_programs_ |= engine.builds_programs;
    EngineSummary summary{engine.name,
                          engine.device,
                          engine.hardware,
                          engine.paths,
                          edge_names(engine.thresholds),
                          engine.model.empty() ? engine.device : engine.model,
                          backend.language(),
                          engine.packed};
    if (const ModelSupport* models = backend.model_support()) {
      std::tie(summary.takes_models, summary.edges, summary.lacks) =
          std::tuple(true, Names(), onnx_models::generated_ops());
      std::erase_if(summary.lacks, [&](const std::string& op) { return models->claims(op); });
      supports_.push_back(*models);
    } else {
      for (const std::string& op : builtin_ops().names()) {
        if (!backend.offers(builtin_ops().at(op))) summary.lacks.push_back(op);
      }
      step_engines_.push_back(backend.name());
    }
    engines_.push_back(summary);
  }

  std::function<Case(std::int64_t)> generator_for(const Plan& plan) {
    if (!plan.is_of_models()) return std::bind_front(generate_case, config_for(plan), plan.seed);
    return std::bind_front(onnx_models::generate_model,
                           onnx_models::ModelConfig{plan.ops, supports_}, plan.seed);
  }

  /// A campaign on models covers ONNX's ops, also on the engines that run our steps for them. And a
  /// model has no kernel paths, so only a shrunk one tells a new fault from a known one.
  void account_for_nodes(const Case& test_case, std::int64_t index, Verdict& verdict,
                         Tally& tally) {
    for (const std::string& engine : step_engines_) {
      if (!verdict.passed() || !verdict.unproven.empty()) break;
      for (const Value& node : test_case.model->json.at("nodes").as_list())
        ++tally.engines[engine].ops[node.as_dict().at("op").as_string()];
    }
    const Check check_smaller = [&](const Case& smaller) {
      Tally unused;
      return check(index, unused, [&] { return smaller; });
    };
    const auto is_familiar = [&](const Finding& now) {
      return std::ranges::any_of(shrunk_so_far_,
                                 [&](const Finding& earlier) { return earlier.explains(now); });
    };
    for (Finding& finding : verdict.findings) {
      const Shrunk shrunk =
          shrink_model(check_smaller, test_case, finding,
                       {.time_limit = time_to_shrink_a_model, .is_enough = is_familiar});
      if (!is_familiar(shrunk.finding)) shrunk_so_far_.push_back(shrunk.finding);
      finding = shrunk.finding;
      finding.shrunk = case_to_json(shrunk.test_case).as_dict();
    }
  }

  std::vector<EngineInfo> describe(const Dict& settings) const {
    return collect<EngineInfo>(backends_,
                               [&](const auto& each) { return each->describe(settings); });
  }

  GeneratorConfig config_for(const Plan& plan) {
    if (examples_.empty()) {
      for (const auto& backend : backends_)
        std::ranges::move(backend->examples(), std::back_inserter(examples_));
    }
    GeneratorConfig config{plan.ops, plan.settings,
                           [this, &plan, usual = describe(plan.settings)](const Dict& settings) {
                             return settings == plan.settings ? usual : describe(settings);
                           }};
    for (const auto& backend : backends_) {
      std::erase_if(config.targets,
                    [&](const std::string& op) { return !backend->offers(config.ops->at(op)); });
      config.has_compiler |= backend->compiles({.settings = config.settings, .is_network = true});
      config.compiles_all |= backend->compiles({.settings = config.settings});
    }
    config.builds_programs = builds_programs_;
    config.has_opening = true;
    config.examples = examples_;
    // Small cases are dear there too, so it takes more real ones for the same share of the time.
    if (std::ranges::any_of(backends_, &Backend::is_slow)) config.real_period = 11;
    if (config.targets.empty()) config.targets = plan.ops;  // They will all count as skipped.
    config.takes = [this](const Op& op, const OperandSpecs& operands, const std::any& options) {
      return std::ranges::all_of(
          backends_, [&](const auto& backend) { return backend->takes(op, operands, options); });
    };
    config.adapt = [this](const Op& op, Proposal& call, Rng& rng) {
      for (const auto& backend : backends_) backend->adapt(op, call, rng);
    };
    return config;
  }

  Verdict check(std::int64_t index, Tally& tally, const std::function<Case()>& make_case) const {
    try {
      return checker_.check(with_graph(make_case()), tally, [&](const Backend* engine, int step) {
        progress_(index, engine, step);
      });
    } catch (const std::bad_alloc&) {
      return {Verdict::Status::skipped, Verdict::out_of_memory};
    }
  }

  Backends backends_;
  Checker checker_;
  Progress progress_;
  std::vector<EngineSummary> engines_;
  /// What the engines that take whole models declare, and the names of the others.
  std::vector<ModelSupport> supports_;
  Names step_engines_;
  bool builds_programs_ = false;
  std::vector<Case> examples_;
  std::vector<Finding> shrunk_so_far_;
};

}  // namespace

std::unique_ptr<Worker> make_local_worker(const Backends& backends, const Rules& rules,
                                          const Progress& progress) {
  return std::make_unique<LocalWorker>(backends, rules, progress);
}

}  // namespace lockstep::fuzz
