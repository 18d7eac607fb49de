#include "common/base/collect.h"
#include "fuzz/case/case_files.h"
#include "fuzz/judge/edges.h"
#include "fuzz/judge/model_engine.h"
#include "fuzz/runners/worker.h"
#include "fuzz/search/generate/generator.h"
#include "fuzz/search/model_tools.h"

namespace lockstep::fuzz {
namespace {

/// Long enough to hide the cost of a reply, and short enough for a live progress line.
constexpr double batch_seconds = 0.25;
constexpr Seconds time_to_shrink_a_model(20);

class LocalWorker final : public Worker {
 public:
  LocalWorker(const Runners& runners, const Rules& rules, Progress progress)
      : runners_(runners), rules_(rules), judge_(runners, rules), progress_(std::move(progress)) {}

  std::vector<EngineSummary> engines() override {
    std::vector<EngineSummary> summaries;
    for (const auto& runner : runners_) {
      const EngineInfo engine = runner->describe({});
      summaries.push_back(
          {engine.name, engine.device, engine.hardware, engine.paths, edge_names(engine.thresholds),
           engine.model.empty() ? engine.device : engine.model, runner->language(), engine.packed});
      EngineSummary& summary = summaries.back();
      const ModelEngine* models = runner->whole_models();
      summary.takes_models = models != nullptr;
      if (models != nullptr) summary.edges.clear();
      summary.lacks = models != nullptr ? model_tools().ops() : builtin_ops().names();
      std::erase_if(summary.lacks, [&](const std::string& op) {
        return models != nullptr ? models->support().has_op(op)
                                 : runner->offers(builtin_ops().at(op));
      });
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
      Verdict verdict = judge(
          index, [&] { return generate_case(index); }, batch.tally);
      for (Finding& finding : verdict.findings) {
        if (plan.is_of_models()) finding = in_few_nodes(finding, generate_case(index), index);
      }
      if (verdict.findings.empty()) batch.tally.count(verdict);
      std::tie(batch.failed_index, batch.findings) = std::tie(index, verdict.findings);
    }
    return batch;
  }

  Verdict check(const Case& test_case, Tally& tally) override {
    return judge(
        -1, [&]() -> const Case& { return test_case; }, tally);
  }

 private:
  const ModelTools& model_tools() const {
    require(rules_.models != nullptr, "this program was built without ONNX models");
    return *rules_.models;
  }

  std::function<Case(std::int64_t)> generator_for(const Plan& plan) const {
    if (plan.is_of_models())
      return [this, &plan](std::int64_t index) {
        return model_tools().generate(plan, index, runners_);
      };
    return [&plan, aim = aim_of(plan)](std::int64_t index) {
      return generate_case(aim, plan.seed, index);
    };
  }

  /// An engine shows no paths through a whole model, so only a shrunk one tells a new fault from a
  /// known one.
  Finding in_few_nodes(const Finding& finding, const Case& test_case, std::int64_t index) {
    const Check check = [&](const Case& smaller) {
      Tally unused;
      return judge(
          index, [&]() -> const Case& { return smaller; }, unused);
    };
    const auto is_familiar = [&](const Finding& now) {
      return std::ranges::any_of(shrunk_so_far_,
                                 [&](const Finding& earlier) { return earlier.explains(now); });
    };
    Shrunk shrunk =
        model_tools().shrink(check, test_case, finding,
                             {.time_limit = time_to_shrink_a_model, .is_enough = is_familiar});
    if (!is_familiar(shrunk.finding)) shrunk_so_far_.push_back(shrunk.finding);
    shrunk.finding.shrunk = case_to_json(shrunk.test_case).as_dict();
    return shrunk.finding;
  }

  std::vector<EngineInfo> describe(const Dict& settings) const {
    return collect<EngineInfo>(runners_,
                               [&](const auto& each) { return each->describe(settings); });
  }

  Aim aim_of(const Plan& plan) const {
    Aim aim{plan.ops, plan.settings,
            [this, &plan, usual = describe(plan.settings)](const Dict& settings) {
              return settings == plan.settings ? usual : describe(settings);
            }};
    for (const auto& runner : runners_) {
      std::erase_if(aim.targets,
                    [&](const std::string& op) { return !runner->offers(aim.ops->at(op)); });
    }
    // Small cases are dear there too, so it takes more real ones for the same share of the time.
    if (std::ranges::any_of(runners_, &Runner::is_slow)) aim.real_period = 11;
    for (const auto& runner : runners_) {
      aim.has_compiler |= runner->compiles({.settings = aim.settings, .is_network = true});
      aim.compiles_all |= runner->compiles({.settings = aim.settings});
    }
    if (aim.targets.empty()) aim.targets = plan.ops;  // They will all count as skipped.
    aim.takes = [this](const Op& op, const OperandSpecs& operands, const std::any& options) {
      return std::ranges::all_of(
          runners_, [&](const auto& runner) { return runner->takes(op, operands, options); });
    };
    aim.adapt = [this](const Op& op, Proposal& call, Dice& dice) {
      for (const auto& runner : runners_) runner->adapt(op, call, dice);
    };
    return aim;
  }

  Verdict judge(std::int64_t index, auto make_case, Tally& tally) const {
    try {
      const Case& test_case = make_case();
      const Observer observer = [&](const Runner* engine, int step) {
        progress_(index, engine, step);
      };
      return test_case.has_nodes() || std::ranges::any_of(runners_, &Runner::whole_models)
                 ? model_tools().judge(test_case, runners_, rules_, tally, observer)
                 : judge_.check(test_case, tally, observer);
    } catch (const std::bad_alloc&) {
      return {Verdict::Status::skipped, Verdict::out_of_memory};
    }
  }

  Runners runners_;
  Rules rules_;
  Judge judge_;
  Progress progress_;
  std::vector<Finding> shrunk_so_far_;
};

}  // namespace

std::unique_ptr<Worker> make_local_worker(const Runners& runners, const Rules& rules,
                                          const Progress& progress) {
  return std::make_unique<LocalWorker>(runners, rules, progress);
}

}  // namespace lockstep::fuzz
