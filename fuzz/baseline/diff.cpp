#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/baseline/baseline.h"
#include "fuzz/record/record.h"

namespace lockstep::fuzz {
namespace {

using Kind = Change::Kind;

/// A campaign has no cases that come again, so each op's worst error stands for one.
Baseline worst_of_each_op(const Record& record) {
  Baseline worst;
  for (const EngineSummary& engine : record.engines) {
    worst.engines.push_back({engine.name, engine.model, engine.device, record.plan->settings});
    for (const auto& [op, accuracy] : tally_of(record, engine).accuracy)
      worst.engines.back().cases.push_back({"every " + op, "", {{1, op, rounded(accuracy.error)}}});
  }
  return worst;
}

Record load_either(const std::string& path) {
  return within(printable(path), [&] {
    const Value json = parse_json(read_text(path));
    if (!json.is<Dict>() || json.as_dict().find("lockstep_report") == nullptr)
      return Record{.measured = baseline_from_json(json)};
    Record record = record_from_json(json);
    if (record.plan) record.measured = worst_of_each_op(record);
    record.measured.sort();
    // That a finding was accepted makes the engine no better.
    std::ranges::copy(record.accepted, std::back_inserter(record.findings));
    return record;
  });
}

/// A campaign that never came to an op says nothing of its faults.
bool has_tried(const Record& record, const Finding& finding) {
  return !record.plan || std::ranges::any_of(record.tally.engines, [&](const auto& engine) {
    return finding.step == 0 || engine.second.ops.contains(finding.op);
  });
}

/// Adds a change for each finding that `record` has and `other` has not.
void add_findings(Changes& changes, const Record& record, const Record& other, Kind kind) {
  for (const Finding& finding : record.findings) {
    const auto is_same = [&](const Finding& rival) {
      return finding.same_fault(rival) && (record.plan || finding.name == rival.name);
    };
    // A case that fails has no measures, and so looks missing or new.
    std::erase_if(changes, [&](const Change& change) {
      return change.name == finding.name &&
             (change.kind == Kind::missing || change.kind == Kind::added);
    });
    if (finding.kind == Fault::drift || std::ranges::any_of(other.findings, is_same)) continue;
    if (kind == Kind::improved && !has_tried(other, finding)) continue;
    changes.push_back(
        {kind, finding.engine, finding.name, finding.step, finding.op,
         (kind == Kind::drift ? "it fails now: " : "it no longer fails: ") + finding.message});
  }
}

}  // namespace

Changes diff_files(const std::string& before, const std::string& after, const Margins& margins) {
  margins.validate();
  const Record first = load_either(before);
  const Record second = load_either(after);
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
  add_findings(changes, second, first, Kind::drift);
  add_findings(changes, first, second, Kind::improved);
  return changes;
}

}  // namespace lockstep::fuzz
