#include "fuzz/campaign/campaign.h"

#include <filesystem>

#include "common/base/files.h"
#include "fuzz/campaign/known_review.h"

namespace lockstep::fuzz {
namespace {

constexpr std::int64_t largest_batch = 400;
/// A finding that does not recur alone may need what came before it.
constexpr std::ptrdiff_t cases_of_history = 4096;
/// For overtime: what compiling must leave room for, and how long to wait for a new op or path.
constexpr std::int64_t fewest_cases = 2000;
constexpr double patience_seconds = 25;

/// Whether a shrunk case fails in the same way with `cause`'s op in the place of its own, or else
/// its op is built on the kernel that `cause` blames.
bool shares_cause(Worker& worker, const Shrunk& shrunk, Finding& cause) {
  const Case& test_case = shrunk.test_case;
  const Finding& finding = shrunk.finding;
  if (finding.engine != cause.engine || finding.kind != cause.kind) return false;
  if (test_case.model) return cause.explains(finding);
  if (finding.explains(cause)) {
    cause.paths = finding.paths;  // It needs fewer than it seemed to.
    return true;
  }
  if (finding.region.empty() != cause.region.empty() || !finding.took_all(cause.paths))
    return false;
  const auto named_after_op = [&](const std::string& path) {
    return path.starts_with(cause.op + ".");
  };
  if (finding.op == cause.op || std::ranges::any_of(cause.paths, named_after_op)) return true;
  if (finding.step == 0) return false;

  std::vector<Step> steps = test_case.graph.steps();
  steps.at(finding.step - 1).op = cause.op;
  try {
    const Case swapped = sound_case(test_case, test_case.graph.inputs(), steps);
    const Verdict verdict = swapped.expect.error ? Verdict() : worker(swapped);
    const Finding* again = verdict.of_engine(cause.engine);
    return again != nullptr && cause.explains(*again);
  } catch (const InvalidArgument&) {
    return false;  // That op does not take these operands.
  }
}

bool holds_case(const std::string& file, const Case& test_case) {
  const LoadedCases loaded = load_cases({file});
  return !loaded.cases.empty() && loaded.cases.back().test_case.note == test_case.note &&
         digest_of(loaded.cases.back().test_case) == digest_of(test_case);
}

/// Whether saving the case there would replace no file at all.
bool is_unused(const std::string& file, const Case& test_case,
               const std::vector<EngineSummary>& engines) {
  Names paths = files_beside(file, test_case.has_nodes(), engines);
  paths.insert(paths.end(), {file, file + ".data"});
  std::error_code ignored;
  return std::ranges::none_of(
      paths, [&](const std::string& path) { return std::filesystem::exists(path, ignored); });
}

/// When a finding first showed.
struct Sighting {
  /// That of its case, or -1 for a case that came with a known fault.
  std::int64_t index;
  double seconds;
  std::int64_t cases;
  /// The indices that its worker had last run, oldest first.
  std::vector<std::int64_t> earlier;
};

/// Sorts a campaign's findings by cause, and shrinks and saves a case for each. Any thread may use
/// it.
class Causes {
 public:
  /// Each argument must outlive this, and `record` has its engines and its plan.
  Causes(const CampaignOptions& campaign, const RunOptions& options, const Record& record,
         const Stopwatch& stopwatch)
      : campaign_(campaign), options_(options), record_(record), stopwatch_(stopwatch) {
    remove_dead_drafts(campaign.folder, [](const std::string& name) {
      return name.find(".json") != std::string::npos;
    });
  }

  /// First of all: sees whether each known fault is still what it was.
  void review_known(Worker& worker) {
    for (const Shrunk& worse : known_.try_again(worker, record_)) {
      const Finding& finding = worse.finding;
      options_.on_news(
          fmt::format("a known fault of {} in {} has become worse, and is no longer accepted",
                      finding.engine, finding.op));
      const Sighting sighting{-1, stopwatch_.seconds(), 0};
      std::optional<CauseRef> cause = cause_of_symptom(finding);
      if (!cause && !known_.entry_for(finding))
        cause = investigate_symptom(worker, worse.test_case, finding, sighting);
      // The engine has changed on this very case, so no other entry may excuse it.
      count(cause && !cause->is_known ? *cause : add_as_it_is(worker, worse, sighting), finding);
    }
  }

  /// Counts the finding with its cause, which may be a new one. False if the user has accepted it.
  bool account_for(Worker& worker, const Finding& finding, const Sighting& sighting) {
    const std::optional<std::size_t> entry = known_.entry_for(finding);
    if (entry && known_.can_compare(*entry, finding)) {
      const auto result =
          known_.compare(worker, *entry, worker.generate(*record_.plan, sighting.index), finding);
      if (const auto* alike = std::get_if<std::size_t>(&result))
        return count({*alike, true}, finding);
      const std::scoped_lock lock(investigation_);
      if (are_enough()) return true;
      const auto& unlike = std::get<Shrunk>(result);
      options_.on_news(fmt::format(
          "{}: unlike the known finding in {} on {}, it needs another trait or a larger size",
          unlike.test_case.name, finding.op, finding.engine));
      return count(add_as_it_is(worker, unlike, sighting), finding);
    }
    // Only shrinking shows whether a finding needs the paths that an entry names.
    if (entry && (finding.shrunk || !known_.rests_on_trigger(*entry, finding)))
      return count({*entry, true}, finding);
    const std::scoped_lock lock(investigation_);
    if (const auto seen = cause_of_symptom(finding)) return count(*seen, finding);
    if (are_enough()) return true;
    const std::size_t earlier_causes = causes_.size();
    try {
      const Case test_case = finding.shrunk ? case_from_json(*finding.shrunk)
                                            : worker.generate(*record_.plan, sighting.index);
      return count(investigate_symptom(worker, test_case, finding, sighting), finding);
    } catch (...) {
      // The run ends here, and its seed and index are enough to find the case again.
      if (causes_.size() == earlier_causes) {
        causes_.push_back(finding);
        causes_.back().name = fmt::format("seed {} case {}", record_.plan->seed, sighting.index);
        options_.on_finding(causes_.back());
        ++count_;
      }
      throw;
    }
  }

  bool are_enough() const { return count_ >= campaign_.findings.value_or(INT64_MAX); }

  /// Last of all.
  void settle(Record& record) {
    record.findings = std::move(causes_);
    record.errors.insert(record.errors.end(), errors_.begin(), errors_.end());
    known_.settle(record);
  }

 private:
  /// A place among the causes, or among the known faults.
  struct CauseRef {
    std::size_t index;
    bool is_known = false;
  };

  std::optional<CauseRef> cause_of_symptom(const Finding& finding) const {
    for (const auto& [symptom, cause] : symptoms_) {
      if (symptom.explains(finding) && (!cause.is_known || known_.covers(cause.index, finding)))
        return cause;
    }
    return std::nullopt;
  }

  CauseRef investigate_symptom(Worker& worker, const Case& test_case, const Finding& finding,
                               const Sighting& sighting) {
    // Shrinking takes time, and the run may be killed in it.
    const std::string unshrunk = save(
        stem_for(finding, sighting) + "-unshrunk",
        [&](const std::string& file) { return is_unused(file, test_case, {}); },
        [&](const std::string& file) { save_cases(file, {test_case}); });
    options_.on_news(fmt::format("{}: {} failure in {} on {}{}; shrinking it", test_case.name,
                                 name_of(finding.kind), finding.op, finding.engine,
                                 unshrunk.empty() ? "" : ", saved as " + unshrunk));

    ShrinkOptions shrinking{.time_limit = time_for_shrinking(),
                            .on_progress = options_.on_shrinking};
    if (known_.is_worse(finding))
      shrinking.keeps = [&](const Finding& smaller) { return known_.is_worse(smaller); };
    const bool spare_gpu = finding.kind == Fault::timeout &&
                           std::ranges::any_of(record_.engines, &EngineSummary::hardware) &&
                           !campaign_.shrink_hardware_hangs;
    std::optional<Shrunk> shrunk;
    if (!spare_gpu)
      shrunk = investigate(worker, test_case, finding, shrinking, history_of(worker, sighting));

    const std::size_t earlier_causes = causes_.size();
    const CauseRef cause = shrunk
                               ? cause_of(worker, *shrunk, finding, sighting)
                               : add_unshrunk(worker, {test_case, finding}, sighting, !spare_gpu);
    symptoms_.emplace_back(finding, cause);
    if (shrunk) symptoms_.emplace_back(shrunk->finding, cause);
    const bool is_new = causes_.size() > earlier_causes;
    if (!is_new) {
      options_.on_news(fmt::format("{}: the same cause as {}", test_case.name,
                                   cause.is_known ? "a known finding" : causes_[cause.index].name));
    }
    if (!cause.is_known && causes_[cause.index].file.empty()) {
      causes_[cause.index].file = unshrunk;
    } else if (!unshrunk.empty() && !(is_new && shrunk && shrunk->is_unfinished)) {
      std::error_code ignored;
      for (const char* suffix : {"", ".data"})
        std::filesystem::remove_all(unshrunk + suffix, ignored);
    }
    return cause;
  }

  Seconds time_for_shrinking() const {
    const double left =
        campaign_.seconds.value_or(infinity) + campaign_.overtime - stopwatch_.seconds();
    // Past the end of its time, a run with a broad fault must not shrink one symptom after another.
    return Seconds(left < 0 && !causes_.empty() ? 2 : std::clamp(left, 10.0, 60.0));
  }

  History history_of(Worker& worker, const Sighting& sighting) const {
    return [this, &worker, &earlier = sighting.earlier](std::int64_t back) -> std::optional<Case> {
      if (back > std::ssize(earlier) || options_.is_interrupted()) return std::nullopt;
      return worker.generate(*record_.plan, earlier.end()[-back]);
    };
  }

  CauseRef cause_of(Worker& worker, const Shrunk& shrunk, const Finding& unshrunk,
                    const Sighting& sighting) {
    if (const auto entry = known_.entry_for(shrunk.finding);
        entry && known_.covers(*entry, unshrunk))
      return {*entry, true};
    return unknown_cause_of(worker, shrunk, sighting);
  }

  /// For a case that is unlike those of the known faults. More shrinking could slide to one of
  /// them.
  CauseRef add_as_it_is(Worker& worker, const Shrunk& unlike, const Sighting& sighting) {
    const Finding& finding = unlike.finding;
    std::optional<Shrunk> confirmed = investigate(
        worker, unlike.test_case, finding, {.is_enough = [](const Finding&) { return true; }},
        history_of(worker, sighting));
    if (!confirmed) return add_unshrunk(worker, unlike, sighting, true);
    confirmed->near_misses = unlike.near_misses;
    confirmed->is_unfinished |= unlike.is_unfinished;
    return unknown_cause_of(worker, *confirmed, sighting);
  }

  CauseRef unknown_cause_of(Worker& worker, const Shrunk& shrunk, const Sighting& sighting) {
    for (std::size_t i = 0; i < causes_.size() && !options_.is_interrupted(); ++i) {
      if (shares_cause(worker, shrunk, causes_[i])) return {i};
    }
    Finding finding = shrunk.finding;
    if (shrunk.is_unfinished) {
      finding.message += "; time ran out, and `lockstep shrink` may make the case smaller";
    } else {
      finding.needs = shrunk.test_case.settings;
      attach_cases(finding, shrunk);
    }
    return add_cause(finding, {shrunk.test_case}, sighting);
  }

  CauseRef add_unshrunk(Worker& worker, Shrunk whole, const Sighting& sighting,
                        bool may_run_again) {
    std::vector<Case> cases;
    if (may_run_again && !options_.is_interrupted()) {
      // Each try starts a process, and has the driver compile all over again.
      cases = sequence_showing(worker, whole.test_case, whole.finding, history_of(worker, sighting),
                               2 * time_for_shrinking());
      whole.finding.message +=
          cases.empty() ? "; the file does not reproduce this: in a new process it did not recur, "
                          "alone or after as many of the cases before it as there was time for"
                        : "; it needs the cases that come before it in the file";
    }
    if (cases.empty()) cases = {whole.test_case};
    cases.back().note =
        fmt::format("{}, {}: {}", whole.finding.engine, whole.finding.op, whole.finding.message);
    return add_cause(whole.finding, cases, sighting);
  }

  /// The last of `cases` shows it.
  CauseRef add_cause(Finding finding, const std::vector<Case>& cases, const Sighting& sighting) {
    finding.name = cases.back().name;
    finding.file = save(
        stem_for(finding, sighting),
        [&](const std::string& file) {
          return is_unused(file, cases.back(), record_.engines) || holds_case(file, cases.back());
        },
        [&](const std::string& file) {
          finding.onnx = save_finding(file, cases, finding, record_.engines);
        });
    if (!finding.file.empty())
      finding.replay = options_.replay_of(finding.file) + (cases.size() > 1 ? " --jobs 1" : "");
    finding.count = 0;
    finding.after_seconds = sighting.seconds;
    finding.after_cases = sighting.cases;
    options_.on_finding(causes_.emplace_back(std::move(finding)));
    return {static_cast<std::size_t>(count_++)};
  }

  std::string stem_for(const Finding& finding, const Sighting& sighting) const {
    constexpr std::size_t longest = 80;
    std::string names = (finding.engine + "-" + finding.op).substr(0, longest);
    std::ranges::replace_if(
        names, [](char letter) { return letter == '+' || letter == ':'; }, '-');
    return fmt::format("{}-{}-{}-{}", names, name_of(finding.kind), record_.plan->seed,
                       sighting.index < 0 ? "known" : std::to_string(sighting.index));
  }

  /// Gives the file that `save_as` wrote; or "", with an error for the record. Others may write to
  /// the folder too, so `stem` gets a number after it until the file `is_free`.
  std::string save(const std::string& stem, const auto& is_free, const auto& save_as) {
    try {
      create_folder(campaign_.folder);
      const std::string start = campaign_.folder + "/" + file_name_for(stem);
      std::string file = start + ".json";
      const FolderLock lock(file);
      for (int number = 2; !is_free(file); ++number)
        file = fmt::format("{}-{}.json", start, number);
      save_as(file);
      return file;
    } catch (const FileError& error) {
      if (errors_.empty()) errors_.emplace_back(error.what());
      return "";
    }
  }

  bool count(const CauseRef& cause, const Finding& finding) {
    cause.is_known ? known_.accept(cause.index, finding) : causes_[cause.index].absorb(finding);
    return !cause.is_known;
  }

  const CampaignOptions& campaign_;
  const RunOptions& options_;
  const Record& record_;
  const Stopwatch& stopwatch_;
  KnownReview known_{options_.known};
  std::atomic<std::int64_t> count_ = 0;

  /// One at a time: the next finding most likely has the cause that is being shrunk.
  std::mutex investigation_;
  std::vector<Finding> causes_;
  std::vector<std::pair<Finding, CauseRef>> symptoms_;
  std::vector<std::string> errors_;
};

Plan plan_for(const CampaignOptions& campaign, const std::vector<EngineSummary>& engines) {
  Plan plan = campaign.plan;
  // Our own ops come first, unless an engine cannot run them.
  const auto whole = std::ranges::find_if(engines, &EngineSummary::takes_models);
  const bool is_of_models = whole != engines.end() || plan.is_of_models();
  std::erase_if(plan.ops, [&](const std::string& op) { return is_onnx_op(op) != is_of_models; });
  if (plan.ops.empty() && whole != engines.end())
    throw InvalidArgument(printable(whole->name) +
                          " takes ONNX models, whose ops have names such as Conv");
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
    const std::int64_t end = campaign_.cases.value_or(INT64_MAX);
    // A short campaign still has work for several workers.
    const auto size = std::clamp<std::int64_t>(end / campaign_.shard.count / 8, 1, largest_batch);
    for (; std::ssize(indices) < size && next_ < end; next_ += campaign_.shard.count)
      indices.push_back(next_);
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
