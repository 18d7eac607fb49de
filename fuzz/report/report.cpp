#include "fuzz/report/report.h"

#include <algorithm>
#include <cmath>

#include "common/json/json.h"
#include "common/json/records.h"
#include "common/text.h"
#include "fuzz/report/causes.h"

namespace lockstep::fuzz {
namespace {

constexpr int report_format = 1;

Value coverage_json(const Report& report, const EngineSummary& engine) {
  Dict json;
  Dict never;
  for (const Coverage& coverage : coverage_of(report, engine)) {
    json.set(coverage.kind,
             Dict(std::vector<Dict::Entry>(coverage.hits.begin(), coverage.hits.end())));
    never.set(coverage.kind, encode(coverage.never_reached()));
  }
  json.set("never_reached", never);
  json.set("weak_share", tally_of(report, engine).weak_share());
  return json;
}

void add_engines(std::vector<EngineSummary>& engines, const std::vector<EngineSummary>& more) {
  require(std::ranges::equal(engines, more, {}, &EngineSummary::name, &EngineSummary::name),
          "the reports are of different engines");
  for (std::size_t i = 0; i < engines.size(); ++i) {
    if (engines[i].device.find(more[i].device) == std::string::npos)
      engines[i].device += "; " + more[i].device;
  }
}

void add_failure(std::vector<Failure>& failures, const Failure& failure) {
  const auto same = std::ranges::find_if(failures, [&](const Failure& earlier) {
    return explains(earlier.finding, failure.finding) || explains(failure.finding, earlier.finding);
  });
  if (same == failures.end()) return failures.push_back(failure);
  same->absorb(failure.finding.op, failure.count);
  for (const std::string& op : failure.other_ops) same->absorb(op, 0);
}

}  // namespace

void Failure::absorb(const std::string& op, std::int64_t times) {
  count += times;
  if (op != finding.op && std::ranges::count(other_ops, op) == 0) other_ops.push_back(op);
}

std::vector<std::string> Coverage::never_reached() const {
  std::vector<std::string> names;
  for (const auto& [name, count] : hits) {
    if (count == 0) names.push_back(name);
  }
  return names;
}

const EngineTally& tally_of(const Report& report, const EngineSummary& engine) {
  static const EngineTally nothing;
  const auto found = report.tally.engines.find(engine.name);
  return found == report.tally.engines.end() ? nothing : found->second;
}

std::array<Coverage, 3> coverage_of(const Report& report, const EngineSummary& engine) {
  const auto of = [](std::string_view kind, const std::vector<std::string>& names,
                     const Counts& counts) {
    Coverage coverage{kind};
    for (const std::string& name : names)
      coverage.hits.emplace_back(name, counts.contains(name) ? counts.at(name) : 0);
    return coverage;
  };
  const EngineTally& tally = tally_of(report, engine);
  return {of("ops", report.plan ? report.plan->ops : builtin_ops().names(), tally.ops),
          of("paths", engine.paths, tally.paths), of("edges", engine.edges, tally.edges)};
}

Value report_to_json(const Report& report) {
  const Tally& tally = report.tally;
  const Dict summary{
      {"cases", tally.cases()}, {"passed", tally.passed},
      {"failed", tally.failed}, {"skipped", tally.skipped},
      {"known", tally.known},   {"seconds", std::round(report.seconds * 1000) / 1000}};
  Dict json = Dict{{"lockstep_report", report_format}, {"summary", summary}}.overlaid(
      encode(report).as_dict());
  Dict coverage;
  for (const EngineSummary& engine : report.engines)
    coverage.set(engine.name, coverage_json(report, engine));
  json.set("coverage", coverage);
  return json;
}

Report report_from_json(const Value& json) {
  check_format(json, "lockstep_report", "report", report_format);
  const Dict& contents = json.as_dict();
  // Its other members are derived from these, or are a command's own.
  auto report = parse_fields<Report>(contents);
  report.seconds = contents.at("summary").as_dict().at("seconds").as_number();
  return report;
}

Report load_report(const std::string& path) {
  return within(printable(path), [&] { return report_from_json(parse_json(read_text(path))); });
}

Report merge_reports(const std::vector<Report>& reports) {
  require(!reports.empty(), "there is no report to merge");
  Report all{reports[0].engines, reports[0].plan};
  for (const Report& report : reports) {
    require(report.plan && !report.shards.empty(), "a report is not that of a campaign");
    require(report.plan == all.plan, "the reports differ in their seed, ops or settings");
    for (const Shard& shard : report.shards) {
      require(shard.count == reports[0].shards[0].count,
              "the reports split the campaign differently");
      require(std::ranges::count(all.shards, shard) == 0, "shard {}/{} is there twice", shard.index,
              shard.count);
      all.shards.push_back(shard);
    }
    add_engines(all.engines, report.engines);
    all.seconds = std::max(all.seconds, report.seconds);
    all.interrupted |= report.interrupted;
    all.tally += report.tally;
    for (const Failure& failure : report.failures) add_failure(all.failures, failure);
  }
  if (std::ssize(all.shards) < all.shards[0].count) {
    all.errors.push_back(
        fmt::format("only {} of the {} shards are there", all.shards.size(), all.shards[0].count));
  }
  return all;
}

}  // namespace lockstep::fuzz
