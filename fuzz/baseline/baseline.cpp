#include "fuzz/baseline/baseline.h"

#include <cmath>

#include "common/base/codecs.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view format_key = "lockstep_baseline";
constexpr int baseline_format = 1;
/// So that each step has a line of its own.
constexpr std::size_t line_length = 170;

void check_measures(const CaseRecord& record) {
  for (const StepMeasure& step : record.steps) {
    const auto [ulps, absolute, share] = step.error;
    // An infinity or a NaN would let every later error pass.
    require(std::isfinite(ulps + absolute + share) && std::min({ulps, absolute, share}) >= 0 &&
                step.peak_bytes >= 0,
            "{}: step {}: each measure must be finite and at least 0", quote(record.name),
            step.step);
  }
}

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

/// A run that never came to a case, or a campaign to an op, says nothing of its faults.
bool has_tried(const Record& record, const Finding& finding) {
  if (!record.plan) {
    return std::ranges::any_of(record.measured.engines, [&](const EngineRecord& engine) {
      return std::ranges::count(engine.cases, finding.name, &CaseRecord::name) > 0;
    });
  }
  return std::ranges::any_of(record.tally.engines, [&](const auto& engine) {
    return finding.step == 0 || engine.second.ops.contains(finding.op);
  });
}

/// Adds a change for each finding that `record` has and `other` has not. Gives the number of its
/// findings for which `other` has an answer.
std::int64_t add_findings(Changes& changes, const Record& record, const Record& other, Kind kind) {
  std::int64_t answered = 0;
  for (const Finding& finding : record.findings) {
    const auto is_same = [&](const Finding& rival) {
      return finding.same_fault(rival) && (record.plan || finding.name == rival.name);
    };
    const bool is_shared = std::ranges::any_of(other.findings, is_same);
    if (kind == Kind::improved && !is_shared && !has_tried(other, finding)) continue;
    ++answered;
    // A case that fails has no measures, and so looks missing or new.
    std::erase_if(changes, [&](const Change& change) {
      return change.name == finding.name &&
             (change.kind == Kind::missing || change.kind == Kind::added);
    });
    if (finding.kind == Fault::drift || is_shared) continue;
    changes.push_back(
        {kind, finding.engine, finding.name, finding.step, finding.op,
         (kind == Kind::drift ? "it fails now: " : "it no longer fails: ") + finding.message});
  }
  return answered;
}

}  // namespace

Baseline baseline_from_json(const Value& json) {
  auto baseline = decode<Baseline>(contents_of(json, format_key, "baseline", baseline_format));
  for (const EngineRecord& engine : baseline.engines)
    std::ranges::for_each(engine.cases, check_measures);
  baseline.sort();
  return baseline;
}

Baseline load_baseline(const std::string& path) {
  return within(printable(path), [&] { return baseline_from_json(parse_json(read_text(path))); });
}

void save_baseline(const std::string& path, Baseline baseline) {
  baseline.sort();
  const Dict format{{std::string(format_key), baseline_format}};
  write_file(path, pretty_json(format.overlaid(encode(baseline).as_dict()), line_length));
}

Comparison diff_files(const std::string& before, const std::string& after, const Margins& margins) {
  margins.validate();
  const Record first = load_either(before);
  const Record second = load_either(after);
  require(first.plan.has_value() == second.plan.has_value(),
          "the report of a campaign can be compared only with that of another campaign");
  const Baseline& old = first.measured;
  const bool one_each = old.engines.size() == 1 && second.measured.engines.size() == 1;

  Comparison comparison;
  Changes& changes = comparison.changes;
  bool share_an_engine = false;
  for (const EngineRecord& now : second.measured.engines) {
    const EngineRecord* partner = one_each ? old.engines.data() : old.find(now.name);
    if (partner == nullptr) {
      changes.push_back({.engine = now.name, .message = "only the second file has this engine"});
      continue;
    }
    share_an_engine = true;
    comparison.add(*partner, now, margins);
  }
  for (const EngineRecord& gone : old.engines) {
    if (!one_each && second.measured.find(gone.name) == nullptr)
      changes.push_back({.kind = Kind::uncompared,
                         .engine = gone.name,
                         .message = "only the first file has this engine"});
  }
  require(share_an_engine, "{} and {} have no engine in common", printable(before),
          printable(after));
  comparison.compared += add_findings(changes, second, first, Kind::drift);
  comparison.compared += add_findings(changes, first, second, Kind::improved);
  // A suite may lose a few cases, but a run that was cut short, or has lost most, is another
  // matter.
  comparison.mark_unmeasured(second, (second.interrupted && !second.plan) ||
                                         !second.errors.empty() ||
                                         comparison.count(Kind::missing) > comparison.compared);
  return comparison;
}

}  // namespace lockstep::fuzz
