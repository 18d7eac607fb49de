#include "fuzz/campaign/campaign.h"

#include <mutex>

#include "common/base/files.h"

namespace lockstep::fuzz {
namespace {

constexpr std::size_t batch_size = 200;
/// A finding that does not recur alone may need what came before it.
constexpr std::int64_t cases_of_history = 16;

/// Whether a shrunk case fails in the same way with `cause`'s op in the place of its own, or else
/// its op is built on the kernel that `cause` blames.
bool shares_cause(Worker& worker, const Shrunk& shrunk, const Finding& cause) {
  const auto& [test_case, finding] = shrunk;
  if (finding.engine != cause.engine || finding.kind != cause.kind ||
      finding.region.empty() != cause.region.empty() || !finding.took_all(cause.paths))
    return false;
  const auto named_after_op = [&](const std::string& path) {
    return path.starts_with(cause.op + ".");
  };
  if (finding.op == cause.op || std::ranges::any_of(cause.paths, named_after_op)) return true;
  if (finding.step == 0) return false;

  std::vector<Step> steps = test_case.graph.steps();
  steps.at(finding.step - 1).op = cause.op;
  const std::optional<Case> swapped = sound_case(test_case, test_case.graph.inputs(), steps);
  if (!swapped || swapped->expect.error) return false;
  const Verdict verdict = worker(*swapped);
  const Finding* again = verdict.of_engine(cause.engine);
  return again != nullptr && cause.explains(*again);
}

class Campaign {
 public:
  Campaign(const CampaignOptions& campaign, const RunOptions& options)
      : campaign_(campaign), options_(options), next_(campaign.shard.index) {}

  Record run() {
    const std::unique_ptr<Worker> first = options_.make_worker();
    record_ = {first->engines(), campaign_.plan, {campaign_.shard}};
    run_crew(options_, *first, campaign_.cases.value_or(INT64_MAX),
             [this](Worker& worker) { return run_batch(worker); });
    record_.seconds = stopwatch_.seconds();
    record_.interrupted = options_.is_interrupted();
    return std::move(record_);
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
    return std::ssize(record_.findings) >= campaign_.findings.value_or(INT64_MAX);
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
    const Sighting sighting{batch.failed_index, seconds,
                            record_.tally.cases() + batch.tally.cases() + 1};
    lock.unlock();

    bool all_known = true;
    for (const Finding& finding : batch.findings)
      all_known &= !account_for(worker, finding, sighting);
    if (!batch.findings.empty())
      batch.tally.count({all_known ? Verdict::Status::known : Verdict::Status::failed});
    lock.lock();
    record_.tally += batch.tally;
    record_.seconds = stopwatch_.seconds();
    options_.on_progress(record_.tally, record_.seconds);
    return true;
  }

  /// Counts the finding with its cause, which may be a new one. False if the user has accepted it.
  bool account_for(Worker& worker, const Finding& finding, const Sighting& sighting) {
    if (is_known(options_.known, finding)) return false;
    // One at a time: the next finding most likely has the cause that is being shrunk.
    const std::scoped_lock investigating(investigation_);
    const auto seen = std::ranges::find_if(
        symptoms_, [&](const auto& symptom) { return symptom.first.explains(finding); });
    if (seen != symptoms_.end()) return count(seen->second, finding.op);
    if (has_enough_findings()) return true;

    return count(find_cause(worker, finding, sighting), finding.op);
  }

  /// The place among the causes of a new symptom's cause, or none if the user has accepted that.
  std::optional<std::size_t> find_cause(Worker& worker, const Finding& finding,
                                        const Sighting& sighting) {
    const Case test_case = worker.generate(campaign_.plan, sighting.index);
    const bool spare_gpu = finding.kind == Fault::timeout && on_hardware(record_.engines) &&
                           !campaign_.shrink_hardware_hangs;
    // Past the end of its time, a run with a broad fault must not shrink one symptom after another.
    const Seconds time_limit(is_late() && !record_.findings.empty() ? 2 : 60);
    std::optional<Shrunk> shrunk;
    if (!spare_gpu)
      shrunk =
          investigate(worker, test_case, finding, {time_limit}, history_of(worker, sighting.index));

    const std::optional<std::size_t> cause =
        shrunk ? place_of(worker, *shrunk, sighting)
               : add_unshrunk(worker, {test_case, finding}, sighting, !spare_gpu);
    symptoms_.emplace_back(finding, cause);
    if (shrunk) symptoms_.emplace_back(shrunk->finding, cause);
    return cause;
  }

  bool count(const std::optional<std::size_t>& cause, const std::string& op) {
    const std::scoped_lock lock(mutex_);
    if (cause) record_.findings[*cause].absorb(op);
    return cause.has_value();
  }

  std::optional<std::size_t> place_of(Worker& worker, const Shrunk& shrunk,
                                      const Sighting& sighting) {
    if (is_known(options_.known, shrunk.finding)) return std::nullopt;
    for (std::size_t i = 0; i < record_.findings.size() && !options_.is_interrupted(); ++i) {
      const Finding& earlier = record_.findings[i];
      if (shrunk.finding.explains(earlier) || shares_cause(worker, shrunk, earlier)) return i;
    }
    Finding finding = shrunk.finding;
    finding.needs = shrunk.test_case.settings;
    return add_cause(finding, {shrunk.test_case}, sighting);
  }

  History history_of(Worker& worker, std::int64_t index) const {
    return [this, &worker, index](std::int64_t back) -> std::optional<Case> {
      const std::int64_t earlier = index - back * campaign_.shard.count;
      if (earlier < 0 || options_.is_interrupted()) return std::nullopt;
      return worker.generate(campaign_.plan, earlier);
    };
  }

  std::size_t add_unshrunk(Worker& worker, Shrunk whole, const Sighting& sighting,
                           bool was_run_again) {
    std::vector<Case> cases;
    if (was_run_again && !options_.is_interrupted()) {
      whole.finding.message +=
          "; it did not recur alone, so the file holds the cases before it too";
      for (std::int64_t back = cases_of_history; back > 0; --back) {
        if (const auto earlier = history_of(worker, sighting.index)(back))
          cases.push_back(*earlier);
      }
    }
    cases.push_back(whole.test_case);
    return add_cause(whole.finding, cases, sighting);
  }

  /// The last of `cases` shows it.
  std::size_t add_cause(Finding finding, const std::vector<Case>& cases, const Sighting& sighting) {
    finding.name = cases.back().name;
    finding.file = fmt::format(
        "{}/{}.json", campaign_.folder,
        file_name_for(fmt::format("{}-{}-{}-{}-{}", finding.engine, finding.op,
                                  name_of(finding.kind), campaign_.plan.seed, sighting.index)));
    finding.replay = options_.replay_of(finding.file) + (cases.size() > 1 ? " --jobs 1" : "");
    finding.count = 0;
    finding.after_seconds = sighting.seconds;
    finding.after_cases = sighting.cases;
    create_folder(campaign_.folder);
    save_finding(finding.file, cases, finding, record_.engines);

    const std::scoped_lock lock(mutex_);
    options_.on_finding(record_.findings.emplace_back(std::move(finding)));
    return record_.findings.size() - 1;
  }

  const CampaignOptions& campaign_;
  const RunOptions& options_;
  Stopwatch stopwatch_;

  /// Guards the record and the indices. The findings change only under both mutexes.
  std::mutex mutex_;
  Record record_;
  std::int64_t next_;
  std::vector<std::int64_t> returned_;

  std::mutex investigation_;
  /// Findings so far, each with its place among the causes, or none if it is accepted.
  std::vector<std::pair<Finding, std::optional<std::size_t>>> symptoms_;
};

}  // namespace

Record run_campaign(const CampaignOptions& campaign, const RunOptions& options) {
  return Campaign(campaign, options).run();
}

}  // namespace lockstep::fuzz
