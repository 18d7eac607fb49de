#include "fuzz/record/record.h"

#include "common/base/codecs.h"
#include "common/base/collect.h"
#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

constexpr int report_format = 1;

Value coverage_json(const Record& record, const EngineSummary& engine) {
  Dict json;
  Dict never;
  for (const Coverage& coverage : coverage_of(record, engine)) {
    json.set(coverage.kind,
             Dict(std::vector<Dict::Entry>(coverage.hits.begin(), coverage.hits.end())));
    never.set(coverage.kind, encode(coverage.never_reached()));
  }
  json.set("never_reached", never);
  json.set("weak_share", tally_of(record, engine).weak_share());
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

void add_cause(std::vector<Finding>& causes, const Finding& finding) {
  const auto same = std::ranges::find_if(causes, [&](const Finding& earlier) {
    return earlier.explains(finding) || finding.explains(earlier);
  });
  if (same == causes.end()) return causes.push_back(finding);
  same->absorb(finding);
  std::erase_if(same->paths, [&](const std::string& path) { return !finding.took_all({path}); });
}

/// Each shard has a copy of the same entry, which must not grow by being merged with itself.
void add_accepted(std::vector<Finding>& accepted, const Finding& finding) {
  const auto same = std::ranges::find_if(accepted, [&](const Finding& earlier) {
    return earlier.name == finding.name && earlier.same_fault(finding) &&
           earlier.message == finding.message;
  });
  if (same == accepted.end()) return accepted.push_back(finding);
  same->count += finding.count;
}

}  // namespace

std::vector<std::string> Coverage::never_reached() const {
  std::vector<std::string> names;
  for (const auto& [name, count] : hits) {
    if (count == 0) names.push_back(name);
  }
  return names;
}

const EngineTally& tally_of(const Record& record, const EngineSummary& engine) {
  static const EngineTally nothing;
  const auto found = record.tally.engines.find(engine.name);
  return found == record.tally.engines.end() ? nothing : found->second;
}

std::array<Coverage, 3> coverage_of(const Record& record, const EngineSummary& engine) {
  const auto of = [](std::string_view kind, const std::vector<std::string>& names,
                     const Counts& counts) {
    Coverage coverage{kind};
    for (const std::string& name : names)
      coverage.hits.emplace_back(name, counts.contains(name) ? counts.at(name) : 0);
    return coverage;
  };
  const EngineTally& tally = tally_of(record, engine);
  const Names met = collect<std::string>(tally.ops, [](const auto& entry) { return entry.first; });
  return {of("ops",
             record.plan           ? record.plan->ops
             : engine.takes_models ? met
                                   : builtin_ops().names(),
             tally.ops),
          of("paths", engine.paths, tally.paths), of("edges", engine.edges, tally.edges)};
}

Value record_to_json(const Record& record) {
  const Tally& tally = record.tally;
  const Dict summary{{"cases", tally.cases()},
                     {"passed", tally.passed},
                     {"failed", tally.failed},
                     {"skipped", tally.skipped},
                     {"known", tally.known},
                     {"statistical", total_of(tally.statistical)},
                     {"unproven", total_of(tally.unproven)},
                     {"seconds", std::round(record.seconds * 1000) / 1000}};
  Dict json = Dict{{"lockstep_report", report_format}, {"summary", summary}}.overlaid(
      encode(record).as_dict());
  json.set("unchecked", collect<Value>(record.gaps(), &Gap::text));
  json.set("warnings", encode(record.warnings()));
  Dict coverage;
  for (const EngineSummary& engine : record.engines)
    coverage.set(engine.name, coverage_json(record, engine));
  json.set("coverage", coverage);
  return json;
}

Record record_from_json(const Value& json) {
  check_format(json, "lockstep_report", "report", report_format);
  const Dict& contents = json.as_dict();
  // Its other members are derived from these, or are a command's own.
  auto record = parse_fields<Record>(contents);
  record.seconds = contents.at("summary").as_dict().at("seconds").as_number();
  return record;
}

Record load_record(const std::string& path) {
  return within(printable(path), [&] { return record_from_json(parse_json(read_text(path))); });
}

Record merge_records(const std::vector<Record>& records) {
  require(!records.empty(), "there is no report to merge");
  Record all{.engines = records[0].engines,
             .plan = records[0].plan,
             .has_named_ops = records[0].has_named_ops,
             .now_passing = records[0].now_passing};
  for (const Record& record : records) {
    require(record.plan && !record.shards.empty(), "a report is not that of a campaign");
    require(record.plan == all.plan, "the reports differ in their seed, ops or settings");
    for (const Shard& shard : record.shards) {
      require(shard.count == records[0].shards[0].count,
              "the reports split the campaign differently");
      require(std::ranges::count(all.shards, shard) == 0, "shard {}/{} is there twice", shard.index,
              shard.count);
      all.shards.push_back(shard);
    }
    add_engines(all.engines, record.engines);
    all.seconds = std::max(all.seconds, record.seconds);
    all.interrupted |= record.interrupted;
    all.terminated |= record.terminated;
    all.tally += record.tally;
    all.errors.insert(all.errors.end(), record.errors.begin(), record.errors.end());
    for (const Finding& finding : record.accepted) add_accepted(all.accepted, finding);
    std::erase_if(all.now_passing, [&](const std::string& entry) {
      return std::ranges::count(record.now_passing, entry) == 0;
    });
    for (const Finding& finding : record.findings) add_cause(all.findings, finding);
  }
  if (std::ssize(all.shards) < all.shards[0].count) {
    all.errors.push_back(
        fmt::format("only {} of the {} shards are there", all.shards.size(), all.shards[0].count));
  }
  return all;
}

}  // namespace lockstep::fuzz
