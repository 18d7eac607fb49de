#include "fuzz/campaign/causes.h"

#include "fuzz/campaign/sequence.h"

namespace lockstep::fuzz {
namespace {

/// Whether a shrunk case fails in the same way with `cause`'s op in the place of its own, or else
/// its op is built on the kernel that `cause` blames.
bool shares_cause(Worker& worker, const Shrunk& shrunk, const Finding& cause) {
  const Case& test_case = shrunk.test_case;
  const Finding& finding = shrunk.finding;
  if (finding.engine != cause.engine || finding.kind != cause.kind) return false;
  if (test_case.model) return cause.explains(finding);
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

}  // namespace

Causes::Causes(const CampaignOptions& campaign, const RunOptions& options, const Record& record,
               const Stopwatch& stopwatch)
    : campaign_(campaign),
      options_(options),
      record_(record),
      stopwatch_(stopwatch),
      folder_(campaign.folder),
      known_(options.known) {}

void Causes::review_known(Worker& worker) {
  for (const Shrunk& worse : known_.try_again(worker, record_)) {
    const Finding& finding = worse.finding;
    options_.on_news(
        fmt::format("a known fault of {} in {} has become worse, and is no longer accepted",
                    finding.engine, finding.op));
    const std::optional<CauseRef> seen = place_of_symptom(finding);
    count(
        seen ? *seen
             : investigate_symptom(worker, worse.test_case, finding, {-1, stopwatch_.seconds(), 0}),
        finding);
  }
}

bool Causes::account_for(Worker& worker, const Finding& finding, const Sighting& sighting) {
  // Only shrinking shows whether a finding needs the paths that an entry names.
  if (const auto entry = known_.entry_for(finding);
      entry && (finding.shrunk || !known_.rests_on_trigger(*entry, finding)))
    return count({*entry, true}, finding);
  const std::scoped_lock lock(investigation_);
  if (const auto seen = place_of_symptom(finding)) return count(*seen, finding);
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

void Causes::settle(Record& record) {
  record.findings = std::move(causes_);
  record.errors.insert(record.errors.end(), errors_.begin(), errors_.end());
  known_.settle(record);
}

bool Causes::count(const CauseRef& place, const Finding& finding) {
  place.is_known ? known_.accept(place.index, finding) : causes_[place.index].absorb(finding);
  return !place.is_known;
}

std::optional<Causes::CauseRef> Causes::place_of_symptom(const Finding& finding) const {
  for (const auto& [symptom, place] : symptoms_) {
    if (symptom.explains(finding) && (!place.is_known || known_.covers(place.index, finding)))
      return place;
  }
  return std::nullopt;
}

Seconds Causes::time_for_shrinking() const {
  const double left =
      campaign_.seconds.value_or(infinity) + campaign_.overtime - stopwatch_.seconds();
  // Past the end of its time, a run with a broad fault must not shrink one symptom after another.
  return Seconds(left < 0 && !causes_.empty() ? 2 : std::clamp(left, 10.0, 60.0));
}

Causes::CauseRef Causes::investigate_symptom(Worker& worker, const Case& test_case,
                                             const Finding& finding, const Sighting& sighting) {
  // Shrinking takes time, and the run may be killed in it.
  const std::string unshrunk =
      saved_by([&] { return folder_.save_unshrunk(stem_for(finding, sighting), test_case); });
  options_.on_news(fmt::format("{}: {} in {} on {}{}; shrinking it", test_case.name,
                               name_of(finding.kind), finding.op, finding.engine,
                               unshrunk.empty() ? "" : ", saved as " + unshrunk));

  ShrinkOptions shrinking{.time_limit = time_for_shrinking(), .on_progress = options_.on_shrinking};
  if (known_.is_worse(finding))
    shrinking.keeps = [&](const Finding& smaller) { return known_.is_worse(smaller); };
  const bool spare_gpu = finding.kind == Fault::timeout && on_hardware(record_.engines) &&
                         !campaign_.shrink_hardware_hangs;
  std::optional<Shrunk> shrunk;
  if (!spare_gpu)
    shrunk = investigate(worker, test_case, finding, shrinking, history_of(worker, sighting));

  const std::size_t earlier_causes = causes_.size();
  const CauseRef place = shrunk ? place_of(worker, *shrunk, finding, sighting)
                                : add_unshrunk(worker, {test_case, finding}, sighting, !spare_gpu);
  symptoms_.emplace_back(finding, place);
  if (shrunk) symptoms_.emplace_back(shrunk->finding, place);
  const bool is_new = causes_.size() > earlier_causes;
  if (!is_new) {
    options_.on_news(
        fmt::format("{}: its cause is {}", test_case.name,
                    place.is_known ? "a known one" : "that of " + causes_[place.index].name));
  }
  if (!place.is_known && causes_[place.index].file.empty()) {
    causes_[place.index].file = unshrunk;
  } else if (!unshrunk.empty() && !(is_new && shrunk && shrunk->is_unfinished)) {
    FindingFolder::discard(unshrunk);
  }
  return place;
}

Causes::CauseRef Causes::place_of(Worker& worker, const Shrunk& shrunk, const Finding& unshrunk,
                                  const Sighting& sighting) {
  if (const auto entry = known_.entry_for(shrunk.finding); entry && known_.covers(*entry, unshrunk))
    return {*entry, true};
  for (std::size_t i = 0; i < causes_.size() && !options_.is_interrupted(); ++i) {
    if (!shrunk.test_case.model && shrunk.finding.explains(causes_[i])) {
      causes_[i].paths = shrunk.finding.paths;  // It needs fewer than it seemed to.
      return {i};
    }
    if (shares_cause(worker, shrunk, causes_[i])) return {i};
  }
  Finding finding = shrunk.finding;
  if (shrunk.is_unfinished) {
    finding.message += "; time ran out, and `lockstep shrink` may make the case smaller";
  } else {
    finding.needs = shrunk.test_case.settings;
    attach_evidence(finding, shrunk);
  }
  return add_cause(finding, {shrunk.test_case}, sighting);
}

History Causes::history_of(Worker& worker, const Sighting& sighting) const {
  return [this, &worker, &earlier = sighting.earlier](std::int64_t back) -> std::optional<Case> {
    if (back > std::ssize(earlier) || options_.is_interrupted()) return std::nullopt;
    return worker.generate(*record_.plan, earlier.end()[-back]);
  };
}

Causes::CauseRef Causes::add_unshrunk(Worker& worker, Shrunk whole, const Sighting& sighting,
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

std::string Causes::stem_for(const Finding& finding, const Sighting& sighting) const {
  constexpr std::size_t longest = 80;
  std::string names = (finding.engine + "-" + finding.op).substr(0, longest);
  std::ranges::replace_if(
      names, [](char letter) { return letter == '+' || letter == ':'; }, '-');
  return fmt::format("{}-{}-{}-{}", names, name_of(finding.kind), record_.plan->seed,
                     sighting.index < 0 ? "known" : std::to_string(sighting.index));
}

std::string Causes::saved_by(const std::function<std::string()>& save) {
  try {
    return save();
  } catch (const FileError& error) {
    if (errors_.empty()) errors_.emplace_back(error.what());
    return "";
  }
}

Causes::CauseRef Causes::add_cause(Finding finding, const std::vector<Case>& cases,
                                   const Sighting& sighting) {
  finding.name = cases.back().name;
  finding.file = saved_by(
      [&] { return folder_.save(stem_for(finding, sighting), cases, finding, record_.engines); });
  if (!finding.file.empty())
    finding.replay = options_.replay_of(finding.file) + (cases.size() > 1 ? " --jobs 1" : "");
  finding.count = 0;
  finding.after_seconds = sighting.seconds;
  finding.after_cases = sighting.cases;
  options_.on_finding(causes_.emplace_back(std::move(finding)));
  return {static_cast<std::size_t>(count_++)};
}

}  // namespace lockstep::fuzz
