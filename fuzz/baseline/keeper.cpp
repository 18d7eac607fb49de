#include <filesystem>
#include <set>

#include "common/base/codecs.h"
#include "common/base/files.h"
#include "fuzz/baseline/baseline.h"

namespace lockstep::fuzz {
namespace {

using Kind = Change::Kind;
using Status = Verdict::Status;

std::int64_t passed_in(const Record& record) {
  return std::ranges::count_if(record.verdicts, &Verdict::passed);
}

void fail_for(const Change& drift, const BaselineOptions& options, Record& record,
              const KnownFaults& known, const Announce& announce) {
  Finding finding{.kind = Fault::drift,
                  .message = drift.message,
                  .extent = Extent{.absolute = drift.amount},
                  .engine = drift.engine,
                  .step = drift.step,
                  .op = drift.op,
                  .name = drift.name};
  finding.replay = options.replay_of(finding);
  bool is_of_a_case = false;
  // Several files may hold the same case.
  for (Verdict& verdict : record.verdicts) {
    if (verdict.name != drift.name || verdict.digest != drift.digest) continue;
    is_of_a_case = true;
    finding.file = verdict.file;
    finding.replay = options.replay_of(finding);
    const Status status = add_finding(record, finding, known, announce);
    if (verdict.status != Status::failed) verdict.status = status;
  }
  // A driver's own functions and traps are no cases.
  if (!is_of_a_case) record.tally.count({add_finding(record, finding, known, announce)});
}

}  // namespace

BaselineKeeper::BaselineKeeper(BaselineOptions options, Test is_selected)
    : options_(std::move(options)), is_selected_(std::move(is_selected)) {
  options_.margins.validate();
  if (options_.update) {
    check_writable(options_.path);
    remove_dead_drafts(options_.path);
  }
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

void BaselineKeeper::settle(Record& record, const KnownFaults& known,
                            const Announce& announce) const {
  std::set<std::string> unmeasured;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.status != Status::passed) unmeasured.insert(verdict.name);
  }
  // A file that could not be read, or a run that was cut short, may have held any case.
  const bool complete = record.errors.empty() && !record.interrupted;
  const Test was_left_out = [&](const std::string& name) {
    return !complete || !is_selected_(name);
  };
  const Test is_gone = [&](const std::string& name) {
    return !was_left_out(name) && !unmeasured.contains(name);
  };

  Comparison comparison;
  for (const EngineRecord& now : record.measured.engines) {
    if (const EngineRecord* old = baseline_.find(now.name))
      comparison.add(*old, now, options_.margins);
  }
  comparison.mark_unmeasured(record, false);
  std::erase_if(comparison.changes, [&](const Change& change) {
    return change.kind == Kind::missing && !is_gone(change.name);
  });
  record.changes = comparison.changes;
  if (options_.update) return update(record, was_left_out, is_gone);
  // A baseline of one engine asks nothing of the others, so they leave no gap.
  for (const EngineRecord& now : record.measured.engines) {
    if (baseline_.find(now.name) != nullptr) continue;
    record.changes.push_back({.kind = Kind::uncompared,
                              .engine = now.name,
                              .message = "the baseline does not have this engine"});
  }
  if (passed_in(record) > 0 && comparison.compared + comparison.count(Kind::edited) == 0)
    record.errors.push_back(printable(options_.path) +
                            ": the baseline has none of the cases that passed");
  // Where every case has a known failure, there is nothing to hold against a baseline.
  if (passed_in(record) + comparison.count(Kind::uncompared) > 0) {
    record.other_gaps =
        comparison.gaps("review the changes listed above, and record them with --update-baseline");
  }
  for (const Change& change : record.changes) {
    if (change.kind == Kind::drift) fail_for(change, options_, record, known, announce);
  }
}

void BaselineKeeper::update(Record& record, const Test& was_left_out, const Test& is_gone) const {
  if (record.interrupted || passed_in(record) == 0) {
    record.changes.push_back({.message = options_.path + " is left as it was"});
    return;
  }
  // Another run may have updated the file since this one read it, and its figures must stay.
  const FolderLock lock(options_.path);
  const Baseline latest =
      std::filesystem::exists(options_.path) ? load_baseline(options_.path) : Baseline();
  const auto leave = [&](const std::string& cause) {
    record.errors.push_back(printable(options_.path) + " is left as it was: " + cause);
  };
  Baseline updated = record.measured;
  for (const EngineRecord& old : latest.engines) {
    const EngineRecord* at_start = baseline_.find(old.name);
    const auto is_from_another_run = [&](const CaseRecord& each) {
      return at_start == nullptr ||
             !std::ranges::binary_search(at_start->cases, each.key(), {}, &CaseRecord::key);
    };
    const auto now = std::ranges::find(updated.engines, old.name, &EngineRecord::name);
    if (now == updated.engines.end()) {
      updated.engines.push_back(old);
    } else if (now->model == old.model && now->settings == old.settings) {
      // These come last, so that sorting prefers a new record of the same case.
      std::ranges::copy_if(old.cases, std::back_inserter(now->cases), [&](const CaseRecord& each) {
        return is_from_another_run(each) || !is_gone(each.name);
      });
    } else if (at_start == nullptr || encode(*at_start) != encode(old)) {
      return leave("another run has just recorded it, on another device or with other settings");
    } else if (std::ranges::any_of(old.cases, was_left_out, &CaseRecord::name)) {
      return leave("a run of only some of its cases cannot change its device or settings");
    }
  }
  save_baseline(options_.path, updated);
  record.changes.push_back({.message = fmt::format("{} is updated with the cases that passed: {}",
                                                   options_.path, passed_in(record))});
  for (const auto& [engine, tally] : record.tally.engines) {
    if (tally.weak_checks == 0) continue;
    record.changes.push_back(
        {.engine = engine,
         .message = fmt::format("{} of {} checked steps have weak bounds: their error is not "
                                "measured in full, so its drift may go unseen",
                                tally.weak_checks, tally.checks)});
  }
}

}  // namespace lockstep::fuzz
