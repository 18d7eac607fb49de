#include "fuzz/campaign/campaign.h"

#include "fuzz/campaign/causes.h"

namespace lockstep::fuzz {
namespace {

constexpr std::size_t batch_size = 200;
/// A finding that does not recur alone may need what came before it.
constexpr std::ptrdiff_t cases_of_history = 4096;
/// For overtime: what compiling must leave room for, and how long to wait for a new op or path.
constexpr std::int64_t fewest_cases = 5000;
constexpr double patience_seconds = 25;

Plan plan_for(const CampaignOptions& campaign, const std::vector<EngineSummary>& engines) {
  Plan plan = campaign.plan;
  const auto whole = std::ranges::find_if(engines, &EngineSummary::takes_models);
  if (whole != engines.end()) {
    if (campaign.takes_ops_of_engines) plan.ops = campaign.model_ops;
    require(!plan.ops.empty(), "none of the engines' ops is chosen");
    require(plan.is_of_models(), "{} takes ONNX models, whose ops have names such as Conv",
            printable(whole->name));
  }
  const Plan asked = plan;
  for (const EngineSummary& engine : engines) {
    std::erase_if(plan.ops,
                  [&](const std::string& op) { return std::ranges::count(engine.lacks, op) > 0; });
  }
  return campaign.takes_ops_of_engines && !plan.ops.empty() ? plan : asked;
}

class Campaign {
 public:
  Campaign(const CampaignOptions& campaign, const RunOptions& options)
      : campaign_(campaign), options_(options), next_(campaign.shard.index) {}

  Record run() {
    const std::unique_ptr<Worker> first = options_.make_worker();
    record_ = {first->engines(), plan_for(campaign_, first->engines()), {campaign_.shard}};
    run_workers(options_, *first, 1, record_, [this](Worker& worker) {
      causes_.review_known(worker);
      return false;
    });
    if (record_.errors.empty()) {
      run_workers(options_, *first, campaign_.cases.value_or(INT64_MAX), record_,
                  [this](Worker& worker) { return run_batch(worker); });
    }
    record_.seconds = stopwatch_.seconds();
    record_.interrupted = options_.is_interrupted();
    causes_.settle(record_);
    return std::move(record_);
  }

 private:
  std::size_t unreached() const {
    std::size_t count = 0;
    for (const EngineSummary& engine : record_.engines) {
      const auto [ops, paths, edges] = coverage_of(record_, engine);
      count += ops.never_reached().size() + paths.never_reached().size();
    }
    return count;
  }

  /// With few ops under test, most paths are out of reach, and waiting for them would be futile.
  bool has_more_to_reach() {
    const std::size_t now = unreached();
    if (std::exchange(unreached_, now) != now) seconds_at_last_gain_ = stopwatch_.seconds();
    const bool compiles = std::ranges::any_of(record_.tally.engines, [](const auto& engine) {
      return engine.second.compiled_programs > 0;
    });
    return (compiles && record_.tally.cases() < fewest_cases) ||
           (now > 0 && stopwatch_.seconds() < seconds_at_last_gain_ + patience_seconds);
  }

  bool is_late() {
    const double over = stopwatch_.seconds() - campaign_.seconds.value_or(infinity);
    return over >= (campaign_.overtime > 0 && has_more_to_reach() ? campaign_.overtime : 0);
  }

  std::vector<std::int64_t> take_indices() {
    const std::scoped_lock lock(mutex_);
    if (is_late() || causes_.are_enough()) return {};
    std::vector<std::int64_t> indices = std::exchange(returned_, {});
    std::ranges::sort(indices);
    for (; indices.size() < batch_size && next_ < campaign_.cases.value_or(INT64_MAX);
         next_ += campaign_.shard.count) {
      indices.push_back(next_);
    }
    return indices;
  }

  /// What the worker has run, up to the end of a batch or to the case that failed in it.
  const std::vector<std::int64_t>& history_after(const Worker& worker,
                                                 const std::vector<std::int64_t>& indices,
                                                 const Batch& batch) {
    std::vector<std::int64_t>& history = histories_[&worker];
    history.insert(history.end(), indices.begin(),
                   batch.findings.empty() ? indices.end() - std::ssize(batch.left)
                                          : std::ranges::find(indices, batch.failed_index));
    history.erase(history.begin(), history.end() - std::min(std::ssize(history), cases_of_history));
    return history;
  }

  bool run_batch(Worker& worker) {
    const std::vector<std::int64_t> indices = take_indices();
    if (indices.empty()) return false;
    const Batch batch = worker.fuzz(*record_.plan, indices);
    std::unique_lock lock(mutex_);
    returned_.insert(returned_.end(), batch.left.begin(), batch.left.end());
    record_.tally += batch.tally;
    const Sighting sighting{batch.failed_index, stopwatch_.seconds(), record_.tally.cases() + 1,
                            history_after(worker, indices, batch)};
    lock.unlock();

    bool all_known = true;
    for (const Finding& finding : batch.findings)
      all_known &= !causes_.account_for(worker, finding, sighting);
    lock.lock();
    if (!batch.findings.empty())
      record_.tally.count({all_known ? Verdict::Status::known : Verdict::Status::failed});
    options_.on_progress(record_.tally, stopwatch_.seconds());
    return true;
  }

  const CampaignOptions& campaign_;
  const RunOptions& options_;
  Stopwatch stopwatch_;

  /// Guards the record's tally and the indices.
  std::mutex mutex_;
  Record record_;
  std::int64_t next_;
  std::vector<std::int64_t> returned_;
  std::map<const Worker*, std::vector<std::int64_t>> histories_;
  std::size_t unreached_ = 0;
  double seconds_at_last_gain_ = 0;
  Causes causes_{campaign_, options_, record_, stopwatch_};
};

}  // namespace

Record run_campaign(const CampaignOptions& campaign, const RunOptions& options) {
  return Campaign(campaign, options).run();
}

}  // namespace lockstep::fuzz
