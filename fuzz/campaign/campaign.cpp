#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <mutex>

#include "common/files.h"
#include "common/text.h"

namespace lockstep::fuzz {
namespace {

constexpr std::size_t batch_size = 200;
/// A finding that does not recur alone may need what came before it.
constexpr std::int64_t cases_of_history = 16;

class Campaign {
 public:
  Campaign(const CampaignOptions& campaign, const RunOptions& options)
      : campaign_(campaign), options_(options), next_(campaign.shard.index) {}

  Report run() {
    const std::unique_ptr<Worker> first = options_.make_worker();
    report_ = {first->engines(), campaign_.plan, {campaign_.shard}};
    run_crew(options_, *first, campaign_.cases.value_or(INT64_MAX),
             [this](Worker& worker) { return run_batch(worker); });
    report_.seconds = stopwatch_.seconds();
    report_.interrupted = options_.is_interrupted();
    return std::move(report_);
  }

 private:
  /// When a finding first showed.
  struct Sighting {
    std::int64_t index;
    double seconds;
    std::int64_t cases;
  };

  bool is_late() const { return stopwatch_.seconds() >= campaign_.seconds.value_or(infinity); }
  bool has_enough_findings() const {
    return std::ssize(report_.failures) >= campaign_.findings.value_or(INT64_MAX);
  }

  std::vector<std::int64_t> take_indices() {
    const std::scoped_lock lock(mutex_);
    if (is_late() || has_enough_findings()) return {};
    std::vector<std::int64_t> indices = std::exchange(returned_, {});
    std::ranges::sort(indices);
    for (; indices.size() < batch_size && next_ < campaign_.cases.value_or(INT64_MAX);
         next_ += campaign_.shard.count) {
      indices.push_back(next_);
    }
    return indices;
  }

  bool run_batch(Worker& worker) {
    const std::vector<std::int64_t> indices = take_indices();
    if (indices.empty()) return false;
    Batch batch = worker.fuzz(campaign_.plan, indices);
    const double seconds = stopwatch_.seconds();
    std::unique_lock lock(mutex_);
    returned_.insert(returned_.end(), batch.left.begin(), batch.left.end());
    const std::int64_t cases = report_.tally.cases() + batch.tally.cases();
    lock.unlock();

    for (const auto& [index, findings] : batch.failed) {
      bool all_known = true;
      for (const Finding& finding : findings)
        all_known &= !account_for(worker, finding, {index, seconds, cases});
      batch.tally.failed -= all_known ? 1 : 0;
      batch.tally.known += all_known ? 1 : 0;
    }
    lock.lock();
    report_.tally += batch.tally;
    report_.seconds = stopwatch_.seconds();
    options_.on_progress(report_);
    return true;
  }

  /// Counts the finding with its cause, which may be a new one. False if the user has accepted it.
  bool account_for(Worker& worker, const Finding& finding, const Sighting& sighting) {
    if (is_known(options_.known, "", finding)) return false;
    // One at a time: the next finding most likely has the cause that is being shrunk.
    const std::scoped_lock investigating(investigation_);
    const auto seen = std::ranges::find_if(
        symptoms_, [&](const auto& symptom) { return explains(symptom.first, finding); });
    if (seen != symptoms_.end()) return count(seen->second, finding.op);
    if (has_enough_findings()) return true;

    return count(find_cause(worker, finding, sighting), finding.op);
  }

  /// The place among the failures of a new symptom's cause, or none if the user has accepted that.
  std::optional<std::size_t> find_cause(Worker& worker, const Finding& finding,
                                        const Sighting& sighting) {
    const Case program = worker.generate(campaign_.plan, sighting.index);
    const bool spare_gpu = finding.kind == Fault::timeout && on_hardware(report_.engines) &&
                           !campaign_.shrink_hardware_hangs;
    // Past the end of its time, a run with a broad fault must not shrink one symptom after another.
    const Seconds time_limit(is_late() && !report_.failures.empty() ? 2 : 60);
    std::optional<Shrunk> shrunk;
    if (!spare_gpu)
      shrunk =
          investigate(worker, program, finding, {time_limit}, history_of(worker, sighting.index));

    const std::optional<std::size_t> cause =
        shrunk ? place_of(worker, *shrunk, sighting)
               : add_failure(report_on(worker, program, finding, sighting.index, !spare_gpu),
                             sighting);
    symptoms_.emplace_back(finding, cause);
    if (shrunk) symptoms_.emplace_back(shrunk->finding, cause);
    return cause;
  }

  bool count(const std::optional<std::size_t>& cause, const std::string& op) {
    const std::scoped_lock lock(mutex_);
    if (cause) report_.failures[*cause].absorb(op);
    return cause.has_value();
  }

  std::optional<std::size_t> place_of(Worker& worker, const Shrunk& shrunk,
                                      const Sighting& sighting) {
    if (is_known(options_.known, "", shrunk.finding)) return std::nullopt;
    for (std::size_t i = 0; i < report_.failures.size() && !options_.is_interrupted(); ++i) {
      const Finding& earlier = report_.failures[i].finding;
      if (explains(shrunk.finding, earlier) ||
          shares_cause(std::ref(worker), shrunk.program, shrunk.finding, earlier))
        return i;
    }
    return add_failure(report_on(shrunk), sighting);
  }

  History history_of(Worker& worker, std::int64_t index) const {
    return [this, &worker, index](std::int64_t back) -> std::optional<Case> {
      const std::int64_t earlier = index - back * campaign_.shard.count;
      if (earlier < 0 || options_.is_interrupted()) return std::nullopt;
      return worker.generate(campaign_.plan, earlier);
    };
  }

  using Evidence = std::pair<Failure, std::vector<Case>>;

  static Evidence report_on(const Shrunk& shrunk) {
    return {
        {.name = shrunk.program.name, .finding = shrunk.finding, .needs = shrunk.program.config},
        {shrunk.program}};
  }

  Evidence report_on(Worker& worker, const Case& program, const Finding& finding,
                     std::int64_t index, bool was_run_again) const {
    Evidence evidence{{.name = program.name, .finding = finding}, {}};
    if (was_run_again && !options_.is_interrupted()) {
      evidence.first.finding.message +=
          "; it did not recur alone, so the file holds the cases before it too";
      for (std::int64_t back = cases_of_history; back > 0; --back) {
        if (const auto earlier = history_of(worker, index)(back))
          evidence.second.push_back(*earlier);
      }
    }
    evidence.second.push_back(program);
    return evidence;
  }

  std::size_t add_failure(const Evidence& evidence, const Sighting& sighting) {
    Failure failure = evidence.first;
    const std::vector<Case>& cases = evidence.second;
    const Finding& found = failure.finding;
    failure.file = fmt::format(
        "{}/{}.json", campaign_.folder,
        file_name_for(fmt::format("{}-{}-{}-{}-{}", found.engine, found.op, name_of(found.kind),
                                  campaign_.plan.seed, sighting.index)));
    failure.replay = options_.replay_of(failure.file) + (cases.size() > 1 ? " --jobs 1" : "");
    failure.count = 0;
    failure.after_seconds = sighting.seconds;
    failure.after_cases = sighting.cases;
    create_folder(campaign_.folder);
    save_finding(failure.file, cases, found, report_.engines);

    const std::scoped_lock lock(mutex_);
    options_.on_failure(report_.failures.emplace_back(std::move(failure)));
    return report_.failures.size() - 1;
  }

  const CampaignOptions& campaign_;
  const RunOptions& options_;
  Stopwatch stopwatch_;

  /// Guards the report and the indices. The failures change only under both mutexes.
  std::mutex mutex_;
  Report report_;
  std::int64_t next_;
  std::vector<std::int64_t> returned_;

  std::mutex investigation_;
  /// Findings so far, each with its place among the failures, or none if it is accepted.
  std::vector<std::pair<Finding, std::optional<std::size_t>>> symptoms_;
};

}  // namespace

Report run_campaign(const CampaignOptions& campaign, const RunOptions& options) {
  return Campaign(campaign, options).run();
}

}  // namespace lockstep::fuzz
