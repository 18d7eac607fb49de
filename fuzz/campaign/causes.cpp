#include "fuzz/campaign/causes.h"

#include <algorithm>

#include "common/files.h"
#include "common/text.h"
#include "fuzz/campaign/report.h"
#include "fuzz/case/analysis.h"
#include "fuzz/json/json.h"
#include "fuzz/json/records.h"

namespace lockstep::fuzz {
namespace {

bool took_all(const Finding& finding, const std::vector<std::string>& paths) {
  return std::ranges::all_of(
      paths, [&](const std::string& path) { return std::ranges::count(finding.paths, path) > 0; });
}

bool is_valid(const Case& program) {
  try {
    return Analysis(program, builtin_ops()).invalid_step == 0;
  } catch (const InvalidArgument&) {
    return false;
  }
}

KnownFault known_fault_from(const Value& json) {
  json.as_dict().check_keys("key", {"name", "engine", "op", "kind", "paths", "note"});
  auto fault = decode<KnownFault>(json);
  require(fault.name || fault.op || !fault.paths.empty(),
          "give a name, an op or paths; this would accept everything");
  constexpr std::array not_ops{"input", "read", "dispose"};
  if (fault.op && std::ranges::count(not_ops, *fault.op) == 0) builtin_ops().at(*fault.op);
  return fault;
}

KnownFaults failures_of(const Report& report) {
  KnownFaults known;
  for (const Failure& failure : report.failures) {
    const Finding& finding = failure.finding;
    // A campaign's cases are never met again, but its causes are.
    const auto name = report.plan ? std::nullopt : std::optional(failure.name);
    known.push_back({name, finding.engine, finding.op, finding.kind, finding.paths});
    for (const std::string& op : failure.other_ops)
      known.push_back({name, finding.engine, op, finding.kind});
  }
  return known;
}

}  // namespace

bool explains(const Finding& shrunk, const Finding& other) {
  return shrunk.same_fault(other) && took_all(other, shrunk.paths);
}

bool shares_cause(const Check& check, const Case& program, const Finding& finding,
                  const Finding& cause) {
  if (finding.engine != cause.engine || finding.kind != cause.kind ||
      !took_all(finding, cause.paths))
    return false;
  if (finding.op == cause.op) return true;
  const auto named_after_op = [&](const std::string& path) {
    return path.starts_with(cause.op + ".");
  };
  if (std::ranges::any_of(cause.paths, named_after_op)) return true;
  if (finding.step == 0) return false;

  Case swapped = program;
  swapped.steps.at(finding.step - 1).op = cause.op;
  if (!is_valid(swapped)) return false;
  const Verdict verdict = check(swapped);
  const Finding* again = verdict.of_engine(cause.engine);
  return again != nullptr && explains(cause, *again);
}

bool KnownFault::matches(const std::string& case_name, const Finding& finding) const {
  return (!name || name == case_name) && (!engine || engine == finding.engine) &&
         (!op || op == finding.op) && (!kind || kind == finding.kind) && took_all(finding, paths);
}

KnownFaults load_known_faults(const std::string& path) {
  const Value json =
      within(printable(path), [&] { return parse_json(decode_text(read_file(path))); });
  if (json.is<Dict>()) return failures_of(load_report(path));
  KnownFaults known;
  within(printable(path), [&] {
    for (const Value& entry : json.as_list()) {
      within(fmt::format("entry {}", known.size() + 1),
             [&] { known.push_back(known_fault_from(entry)); });
    }
  });
  return known;
}

bool is_known(const KnownFaults& known, const std::string& case_name, const Finding& finding) {
  return std::ranges::any_of(
      known, [&](const KnownFault& fault) { return fault.matches(case_name, finding); });
}

}  // namespace lockstep::fuzz
