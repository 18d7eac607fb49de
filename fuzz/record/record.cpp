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

}  // namespace

std::string lockstep_version() { return LOCKSTEP_VERSION; }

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
  EngineTally tally = tally_of(record, engine);
  // The tally has only the steps that passed, but a step with a finding was tested too.
  for (const auto* findings : {&record.findings, &record.accepted}) {
    for (const Finding& finding : *findings) {
      if (!record.plan || finding.engine != engine.name || finding.count == 0) continue;
      for (const std::string& op : record.plan->ops) {
        if (finding.involves(op)) tally.ops.emplace(op, finding.count);
      }
      for (const std::string& path : finding.paths) tally.paths.emplace(path, finding.count);
    }
  }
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
  Dict json =
      Dict{{"lockstep_report", report_format}, {"version", ""}, {"summary", summary}}.overlaid(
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
  require(json.is<Dict>() && json.as_dict().find("lockstep_report") != nullptr,
          "this is not a report; the --json option of fuzz, check or accuracy writes one");
  check_format(json, "lockstep_report", "report", report_format);
  const Dict& contents = json.as_dict();
  // Its other members are derived from these, or are a command's own.
  auto record = parse_fields<Record>(contents);
  if (contents.find("version") == nullptr) record.version = "";
  record.seconds = contents.at("summary").as_dict().at("seconds").as_number();
  return record;
}

Record load_record(const std::string& path) {
  return within(printable(path), [&] { return record_from_json(parse_json(read_text(path))); });
}

}  // namespace lockstep::fuzz
