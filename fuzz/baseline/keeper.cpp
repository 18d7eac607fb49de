#include "fuzz/baseline/keeper.h"

#include <filesystem>
#include <set>

#include "common/text.h"

namespace lockstep::fuzz {
namespace {

using Kind = Change::Kind;
using Status = Outcome::Status;

void count_as(Status status, Outcome& outcome, Tally& tally) {
  if (outcome.status != Status::passed && outcome.status != Status::known) return;
  --(outcome.status == Status::passed ? tally.passed : tally.known);
  ++(status == Status::failed ? tally.failed : tally.known);
  outcome.status = status;
}

void fail_for(const Change& drift, Report& report, const RunOptions& run) {
  const Finding finding{drift.engine, drift.step, drift.op, Fault::drift, drift.message};
  const bool known = is_known(run.known, drift.name, finding);
  std::vector<Failure> failures;
  // Several files may hold the same case.
  for (Outcome& outcome : report.outcomes) {
    if (outcome.name != drift.name || outcome.digest != drift.digest) continue;
    count_as(known ? Status::known : Status::failed, outcome, report.tally);
    failures.push_back({drift.name, outcome.file, finding});
  }
  // A driver's own functions and traps are no cases.
  if (failures.empty()) {
    failures.push_back({drift.name, "", finding});
    ++(known ? report.tally.known : report.tally.failed);
  }
  for (const Failure& failure : failures) {
    (known ? report.accepted : report.failures).push_back(failure);
    if (!known) run.on_failure(failure);
  }
}

}  // namespace

BaselineKeeper::BaselineKeeper(BaselineOptions options) : options_(std::move(options)) {
  std::error_code unreadable;
  if (std::filesystem::exists(options_.path, unreadable) || unreadable) {
    baseline_ = load_baseline(options_.path);
  } else if (!options_.update) {
    throw FileError(printable(options_.path) +
                    ": there is no such baseline; --update-baseline records one");
  }
}

void BaselineKeeper::admit(const std::vector<EngineSummary>& engines) const {
  bool has_any = options_.update;
  for (const EngineSummary& engine : engines) {
    const EngineRecord* old = baseline_.find(engine.name);
    if (old == nullptr) continue;
    has_any = true;
    require(old->model == engine.model || options_.across_devices,
            "{}: the baseline is from another device: {} ran on {}, and now runs on {}; if that is "
            "meant, add --across-devices",
            printable(options_.path), printable(engine.name), printable(old->device),
            printable(engine.device));
  }
  require(has_any, "{}: the baseline has none of these engines", printable(options_.path));
}

void BaselineKeeper::settle(Report& report, const RunOptions& run) const {
  std::set<std::string> unmeasured;
  for (const Outcome& outcome : report.outcomes) {
    if (outcome.status != Status::passed) unmeasured.insert(outcome.name);
  }
  // A file that could not be read, or a run that was cut short, may have held any case.
  const bool complete = report.errors.empty() && !report.interrupted;
  const Test was_left_out = [&](const std::string& name) {
    return !complete || !options_.is_selected(name);
  };
  const Test is_gone = [&](const std::string& name) {
    return !was_left_out(name) && !unmeasured.contains(name);
  };

  const bool overlaps = compare(report, is_gone);
  if (options_.update) return update(report, was_left_out, is_gone);
  if (!overlaps && report.tally.passed > 0)
    report.errors.push_back(printable(options_.path) +
                            ": the baseline has none of the cases that passed");
  for (const Change& change : report.changes) {
    if (change.kind == Kind::drift) fail_for(change, report, run);
  }
}

bool BaselineKeeper::compare(Report& report, const Test& is_gone) const {
  bool overlaps = false;
  for (const EngineRecord& now : report.measured.engines) {
    const EngineRecord* old = baseline_.find(now.name);
    if (old == nullptr) {
      if (!options_.update)
        report.changes.push_back(
            {.engine = now.name, .message = "the baseline does not have this engine"});
      continue;
    }
    const Changes changes = changes_between(*old, now, options_.margins);
    overlaps |= std::ranges::count(changes, Kind::added, &Change::kind) < std::ssize(now.cases);
    std::ranges::copy_if(changes, std::back_inserter(report.changes), [&](const Change& change) {
      return change.kind != Kind::missing || is_gone(change.name);
    });
  }
  return overlaps;
}

void BaselineKeeper::update(Report& report, const Test& was_left_out, const Test& is_gone) const {
  if (report.interrupted || report.tally.passed == 0) {
    report.changes.push_back({.message = options_.path + " is left as it was"});
    return;
  }
  Baseline updated = report.measured;
  for (const EngineRecord& old : baseline_.engines) {
    const auto now = std::ranges::find(updated.engines, old.name, &EngineRecord::name);
    if (now == updated.engines.end()) {
      updated.engines.push_back(old);
    } else if (now->model == old.model && now->settings == old.settings) {
      // These come last, so that sorting prefers a new record of the same case.
      std::ranges::copy_if(old.cases, std::back_inserter(now->cases), std::not_fn(is_gone),
                           &CaseRecord::name);
    } else if (std::ranges::any_of(old.cases, was_left_out, &CaseRecord::name)) {
      return report.errors.push_back(printable(options_.path) +
                                     " is left as it was: a run of only some of its cases cannot "
                                     "change its device or settings");
    }
  }
  save_baseline(options_.path, updated);
  report.changes.push_back({.message = fmt::format("{} is updated with the cases that passed: {}",
                                                   options_.path, report.tally.passed)});
}

}  // namespace lockstep::fuzz
