#include "fuzz/report/causes.h"

#include <algorithm>

#include "common/json/json.h"
#include "common/json/records.h"
#include "common/text.h"
#include "fuzz/case/analysis.h"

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
  auto fault = decode<KnownFault>(json);
  require(fault.name || fault.op || !fault.paths.empty() || !fault.text.empty(),
          "give a name, an op, paths or a text; this would accept everything");
  constexpr std::array not_ops{"input", "read", "dispose"};
  if (fault.op && std::ranges::count(not_ops, *fault.op) == 0) builtin_ops().at(*fault.op);
  return fault;
}

/// Whether the run passed something that the entry is about.
bool was_put_to_the_test(const KnownFault& fault, const Report& report) {
  if (fault.name) {
    return std::ranges::any_of(report.outcomes,
                               [&](const Outcome& outcome) {
                                 return outcome.name == fault.name &&
                                        outcome.status == Outcome::Status::passed;
                               }) &&
           (!fault.engine || report.tally.engines.contains(*fault.engine));
  }
  return std::ranges::any_of(report.tally.engines, [&](const auto& entry) {
    const EngineTally& tally = entry.second;
    return (!fault.engine || fault.engine == entry.first) &&
           (!fault.op || tally.ops.contains(*fault.op)) &&
           std::ranges::all_of(fault.paths,
                               [&](const auto& path) { return tally.paths.contains(path); });
  });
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
         (!op || op == finding.op) && (!kind || kind == finding.kind) && took_all(finding, paths) &&
         (finding.pattern + "\n" + finding.message).find(text) != std::string::npos;
}

KnownFaults load_known_faults(const std::string& path) {
  const Value json = within(printable(path), [&] { return parse_json(read_text(path)); });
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

std::vector<std::string> now_passing(const KnownFaults& known, const Report& report) {
  std::vector<std::string> entries;
  for (const KnownFault& fault : known) {
    const bool needed = std::ranges::any_of(report.accepted, [&](const Failure& failure) {
      return fault.matches(failure.name, failure.finding);
    });
    if (!needed && was_put_to_the_test(fault, report)) {
      Dict given;
      const Value all = encode(fault);
      const Value unset = encode(KnownFault());
      for (const auto& [key, value] : all.as_dict()) {
        if (value != unset.as_dict().at(key)) given.set(key, value);
      }
      entries.push_back(compact_json(given));
    }
  }
  return entries;
}

}  // namespace lockstep::fuzz
