#include "fuzz/baseline/diff.h"

#include "common/json/json.h"
#include "common/text.h"
#include "fuzz/report/report.h"

namespace lockstep::fuzz {
namespace {

using Kind = Change::Kind;

/// A campaign has no cases that come again, so each op's worst error stands for one.
Baseline worst_of_each_op(const Report& report) {
  Baseline worst;
  for (const EngineSummary& engine : report.engines) {
    worst.engines.push_back({engine.name, engine.model, engine.device, report.plan->settings});
    for (const auto& [op, accuracy] : tally_of(report, engine).accuracy)
      worst.engines.back().cases.push_back({"every " + op, "", {{1, op, rounded(accuracy.error)}}});
  }
  return worst;
}

Report load_either(const std::string& path) {
  return within(printable(path), [&] {
    const Value json = parse_json(read_text(path));
    if (!json.is<Dict>() || json.as_dict().find("lockstep_report") == nullptr)
      return Report{.measured = baseline_from_json(json)};
    Report report = report_from_json(json);
    if (report.plan) report.measured = worst_of_each_op(report);
    report.measured.sort();
    // That a failure was accepted makes the engine no better.
    std::ranges::copy(report.accepted, std::back_inserter(report.failures));
    return report;
  });
}

/// Adds a change for each failure that `report` has and `other` has not.
void add_failures(Changes& changes, const Report& report, const Report& other, Kind kind) {
  for (const Failure& failure : report.failures) {
    const Finding& finding = failure.finding;
    const auto is_same = [&](const Failure& rival) {
      return finding.same_fault(rival.finding) && (report.plan || failure.name == rival.name);
    };
    // A case that fails has no measures, and so looks missing or new.
    std::erase_if(changes, [&](const Change& change) {
      return change.name == failure.name &&
             (change.kind == Kind::missing || change.kind == Kind::added);
    });
    if (finding.kind == Fault::drift || std::ranges::any_of(other.failures, is_same)) continue;
    changes.push_back(
        {kind, finding.engine, failure.name, finding.step, finding.op,
         (kind == Kind::drift ? "it fails now: " : "it no longer fails: ") + finding.message});
  }
}

}  // namespace

Changes diff_files(const std::string& before, const std::string& after, const Margins& margins) {
  const Report first = load_either(before);
  const Report second = load_either(after);
  require(first.plan.has_value() == second.plan.has_value(),
          "the report of a campaign can be compared only with that of another campaign");
  const Baseline& old = first.measured;
  const bool one_each = old.engines.size() == 1 && second.measured.engines.size() == 1;

  Changes changes;
  bool compared = false;
  for (const EngineRecord& now : second.measured.engines) {
    const EngineRecord* partner = one_each ? old.engines.data() : old.find(now.name);
    if (partner == nullptr) {
      changes.push_back({.engine = now.name, .message = "only the second file has this engine"});
      continue;
    }
    compared = true;
    std::ranges::copy(changes_between(*partner, now, margins), std::back_inserter(changes));
  }
  for (const EngineRecord& gone : old.engines) {
    if (!one_each && second.measured.find(gone.name) == nullptr)
      changes.push_back({.kind = Kind::missing,
                         .engine = gone.name,
                         .message = "only the first file has this engine"});
  }
  require(compared, "{} and {} have no engine in common", printable(before), printable(after));
  add_failures(changes, second, first, Kind::drift);
  add_failures(changes, first, second, Kind::improved);
  return changes;
}

}  // namespace lockstep::fuzz
