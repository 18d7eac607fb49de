#include "common/base/collect.h"
#include "fuzz/judge/edges.h"
#include "fuzz/runners/worker.h"
#include "fuzz/search/generate/generator.h"

namespace lockstep::fuzz {
namespace {

/// Long enough to hide the cost of a reply, and short enough for a live progress line.
constexpr double batch_seconds = 0.25;

class LocalWorker final : public Worker {
 public:
  LocalWorker(const Runners& runners, const Rules& rules, Progress progress)
      : runners_(runners), judge_(runners, rules), progress_(std::move(progress)) {}

  std::vector<EngineSummary> engines() override {
    std::vector<EngineSummary> summaries;
    for (const auto& runner : runners_) {
      const EngineInfo engine = runner->describe({});
      summaries.push_back(
          {engine.name, engine.device, engine.hardware, engine.paths, edge_names(engine.thresholds),
           engine.model.empty() ? engine.device : engine.model, runner->language(), engine.packed});
      for (const Op& op : builtin_ops().all()) {
        if (!runner->offers(op)) summaries.back().lacks.push_back(op.name);
      }
    }
    return summaries;
  }

  Case generate(const Plan& plan, std::int64_t index) override {
    return generate_case(aim_of(plan), plan.seed, index);
  }

  Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) override {
    const Stopwatch stopwatch;
    const Aim aim = aim_of(plan);
    Batch batch;
    for (const std::int64_t index : indices) {
      if (!batch.findings.empty() ||
          (batch.tally.cases() > 0 && stopwatch.seconds() > batch_seconds)) {
        batch.left.push_back(index);
        continue;
      }
      progress_(index, nullptr, 0);
      const Verdict verdict = judge(
          index, [&] { return generate_case(aim, plan.seed, index); }, batch.tally);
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
      return judge_.check(make_case(), tally,
                          [&](const Runner* engine, int step) { progress_(index, engine, step); });
    } catch (const std::bad_alloc&) {
      return {Verdict::Status::skipped, Verdict::out_of_memory};
    }
  }

  Runners runners_;
  Judge judge_;
  Progress progress_;
};

}  // namespace

std::unique_ptr<Worker> make_local_worker(const Runners& runners, const Rules& rules,
                                          const Progress& progress) {
  return std::make_unique<LocalWorker>(runners, rules, progress);
}

}  // namespace lockstep::fuzz
