#include "fuzz/case/case_files.h"
#include "fuzz/check/edges.h"
#include "fuzz/generate/generator.h"
#include "fuzz/onnx/generate/generator.h"
#include "fuzz/onnx/shrink/edits.h"
#include "fuzz/workers/worker.h"

namespace lockstep::fuzz {
namespace {

/// Long enough to hide the cost of a reply, and short enough for a live progress line.
constexpr double batch_seconds = 0.25;
constexpr Seconds time_to_shrink_a_model(20);

class LocalWorker final : public Worker {
 public:
  LocalWorker(const Backends& backends, const Rules& rules, Progress progress)
      : backends_(backends), checker_(backends, rules), progress_(std::move(progress)) {}

  std::vector<EngineSummary> engines() override {
    std::vector<EngineSummary> summaries;
    for (const auto& backend : backends_) {
      const EngineInfo engine = backend->describe({});
      summaries.push_back({engine.name, engine.device, engine.hardware, engine.paths,
                           edge_names(engine.thresholds),
                           engine.model.empty() ? engine.device : engine.model, backend->language(),
                           engine.packed});
      EngineSummary& summary = summaries.back();
      summary.lacks = builtin_ops().names();
      std::erase_if(summary.lacks,
                    [&](const std::string& op) { return backend->offers(builtin_ops().at(op)); });
      if (const ModelSupport* models = backend->model_support()) {
        std::tie(summary.takes_models, summary.edges, summary.lacks) =
            std::tuple(true, Names(), onnx_models::generated_ops());
        std::erase_if(summary.lacks, [&](const std::string& op) { return models->has_op(op); });
      }
    }
    return summaries;
  }

  Case generate(const Plan& plan, std::int64_t index) override {
    return generator_for(plan)(index);
  }

  Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) override {
    const Stopwatch stopwatch;
    const auto generate_case = generator_for(plan);
    Batch batch;
    for (const std::int64_t index : indices) {
      if (!batch.findings.empty() ||
          (batch.tally.cases() > 0 && stopwatch.seconds() > batch_seconds)) {
        batch.left.push_back(index);
        continue;
      }
      progress_(index, nullptr, 0);
      Case test_case;
      Verdict verdict = check(
          index, [&] { return test_case = generate_case(index); }, batch.tally);
      if (test_case.model) account_for_nodes(test_case, index, verdict, batch.tally);
      if (verdict.findings.empty()) batch.tally.count(verdict);
      std::tie(batch.failed_index, batch.findings) = std::tie(index, verdict.findings);
    }
    return batch;
  }

  Verdict check(const Case& test_case, Tally& tally) override {
    return check(
        -1, [&] { return test_case; }, tally);
  }

 private:
  std::function<Case(std::int64_t)> generator_for(const Plan& plan) const {
    if (!plan.is_of_models()) return std::bind_front(generate_case, config_for(plan), plan.seed);
    onnx_models::ModelConfig config{plan.ops};
    for (const auto& backend : backends_) {
      if (const ModelSupport* support = backend->model_support())
        config.supports.push_back(*support);
    }
    return std::bind_front(onnx_models::generate_model, config, plan.seed);
  }

  /// A campaign on models covers ONNX's ops, also on the engines that run our steps for them. And a
  /// model has no kernel paths, so only a shrunk one tells a new fault from a known one.
  void account_for_nodes(const Case& test_case, std::int64_t index, Verdict& verdict,
                         Tally& tally) {
    for (const auto& backend : backends_) {
      if (!verdict.passed() || !verdict.unproven.empty() || backend->model_support() != nullptr)
        continue;
      for (const Value& node : test_case.model->json.at("nodes").as_list())
        ++tally.engines[backend->name()].ops[node.as_dict().at("op").as_string()];
    }
    const Check check_smaller = [&](const Case& smaller) {
      Tally unused;
      return check(
          index, [&] { return smaller; }, unused);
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

  GeneratorConfig config_for(const Plan& plan) const {
    GeneratorConfig config{plan.ops, plan.settings,
                           [this, &plan, usual = describe(plan.settings)](const Dict& settings) {
                             return settings == plan.settings ? usual : describe(settings);
                           }};
    for (const auto& backend : backends_) {
      std::erase_if(config.targets,
                    [&](const std::string& op) { return !backend->offers(config.ops->at(op)); });
    }
    // Small cases are dear there too, so it takes more real ones for the same share of the time.
    if (std::ranges::any_of(backends_, &Backend::is_slow)) config.real_period = 11;
    for (const auto& backend : backends_) {
      config.has_compiler |= backend->compiles({.settings = config.settings, .is_network = true});
      config.compiles_all |= backend->compiles({.settings = config.settings});
    }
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

  Verdict check(std::int64_t index, const std::function<Case()>& make_case, Tally& tally) const {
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
  std::vector<Finding> shrunk_so_far_;
};

}  // namespace

std::unique_ptr<Worker> make_local_worker(const Backends& backends, const Rules& rules,
                                          const Progress& progress) {
  return std::make_unique<LocalWorker>(backends, rules, progress);
}

}  // namespace lockstep::fuzz
