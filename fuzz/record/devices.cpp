#include "fuzz/record/devices.h"

#include "common/base/collect.h"
#include "common/base/text.h"
#include "fuzz/record/merge.h"

namespace lockstep::fuzz {
namespace {

std::vector<Difference> case_differences(std::span<const NamedRecord> devices) {
  // Cases may share a name, and are then told apart by their order.
  std::map<std::pair<std::string, std::int64_t>, Names> results;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    Counts seen;
    for (const Verdict& verdict : devices[i].record.verdicts) {
      results.try_emplace({verdict.name, seen[verdict.name]++}, devices.size(), "not run")
          .first->second[i] = name_of(verdict.status);
    }
  }
  // A device without a report has an error of its own, and need not fill the table.
  const auto passed_everywhere = [&](const Names& row) {
    return std::ranges::equal(row, devices, [](const auto& result, const NamedRecord& device) {
      return result == "passed" || device.record.verdicts.empty();
    });
  };
  std::vector<Difference> rows;
  for (const auto& [key, row] : results) {
    if (!passed_everywhere(row)) rows.push_back({key.first, row});
  }
  return rows;
}

std::string result_in_campaign(const Record& record, const Finding& fault) {
  const auto has_it = [&](const Finding& finding) { return have_one_cause(finding, fault); };
  if (std::ranges::any_of(record.findings, has_it)) return "failed";
  if (std::ranges::any_of(record.accepted, has_it)) return "known";
  return record.plan ? "not seen" : "not run";
}

}  // namespace

Outcome outcome_of(std::span<const NamedRecord> runs) {
  const auto outcomes =
      collect<Outcome>(runs, [](const NamedRecord& run) { return run.record.outcome(); });
  for (const Outcome worst : {Outcome::failed, Outcome::inconclusive}) {
    if (std::ranges::count(outcomes, worst) > 0) return worst;
  }
  return Outcome::passed;
}

void mark_unequal_work(std::span<NamedRecord> devices) {
  const std::vector<Difference> cases = case_differences(devices);
  const auto campaign = std::ranges::find_if(
      devices, [](const NamedRecord& device) { return device.record.plan.has_value(); });
  for (std::size_t i = 0; i < devices.size(); ++i) {
    Record& record = devices[i].record;
    if (record.engines.empty()) continue;  // Its error says enough.
    const auto left_out = std::ranges::count_if(
        cases, [&](const Difference& row) { return row.results[i] == "not run"; });
    if (campaign != devices.end() && record.plan != campaign->record.plan) {
      record.other_gaps.push_back({fmt::format(
          "it did not run the campaign that {} ran: give both the same seed, ops and settings",
          campaign->name)});
    } else if (left_out > 0) {
      record.other_gaps.push_back({fmt::format(
          "it did not run {} cases that others ran: give all the same cases", left_out)});
    }
  }
}

std::vector<Difference> differences_of(std::span<const NamedRecord> devices) {
  std::vector<Difference> rows = case_differences(devices);
  std::vector<const Finding*> faults;
  for (const auto& [name, record] : devices) {
    for (const Finding& finding : record.findings) {
      const auto is_same = [&](const Finding* fault) { return have_one_cause(*fault, finding); };
      if (!record.plan || std::ranges::any_of(faults, is_same)) continue;
      faults.push_back(&finding);
      rows.push_back({fmt::format("{} in {} on {} ({})", name_of(finding.kind), finding.op,
                                  finding.engine, finding.name),
                      collect<std::string>(devices, [&](const NamedRecord& device) {
                        return result_in_campaign(device.record, finding);
                      })});
    }
  }
  return rows;
}

}  // namespace lockstep::fuzz
