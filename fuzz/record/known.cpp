#include "fuzz/record/known.h"

#include "common/base/codecs.h"
#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

KnownFault known_fault_from(const Value& json) {
  auto fault = decode<KnownFault>(json);
  require(fault.name || fault.op || !fault.paths.empty() || !fault.text.empty(),
          "give a name, an op, paths or a text; this would accept everything");
  constexpr std::array not_ops{"input", "read", "dispose"};
  if (fault.op && std::ranges::count(not_ops, *fault.op) == 0) builtin_ops().at(*fault.op);
  return fault;
}

/// Whether the run passed something that the entry is about.
bool was_put_to_the_test(const KnownFault& fault, const Record& record) {
  if (fault.name) {
    return std::ranges::any_of(record.verdicts,
                               [&](const Verdict& verdict) {
                                 return verdict.name == fault.name &&
                                        verdict.status == Verdict::Status::passed;
                               }) &&
           (!fault.engine || record.tally.engines.contains(*fault.engine));
  }
  return std::ranges::any_of(record.tally.engines, [&](const auto& entry) {
    const EngineTally& tally = entry.second;
    return (!fault.engine || fault.engine == entry.first) &&
           (!fault.op || tally.ops.contains(*fault.op)) &&
           std::ranges::all_of(fault.paths,
                               [&](const auto& path) { return tally.paths.contains(path); });
  });
}

KnownFaults all_findings_of(const Record& record) {
  KnownFaults known;
  for (const Finding& finding : record.findings) {
    // A campaign's cases are never met again, but its causes are.
    const auto name = record.plan ? std::nullopt : std::optional(finding.name);
    known.push_back({name, finding.engine, finding.op, finding.kind, finding.paths});
    for (const std::string& op : finding.other_ops)
      known.push_back({name, finding.engine, op, finding.kind});
  }
  return known;
}

}  // namespace

bool KnownFault::matches(const Finding& finding) const {
  return (!name || name == finding.name) && (!engine || engine == finding.engine) &&
         (!op || op == finding.op) && (!kind || kind == finding.kind) && finding.took_all(paths) &&
         (finding.pattern + "\n" + finding.message).find(text) != std::string::npos;
}

KnownFaults load_known_faults(const std::string& path) {
  const Value json = within(printable(path), [&] { return parse_json(read_text(path)); });
  if (json.is<Dict>()) return all_findings_of(load_record(path));
  KnownFaults known;
  within(printable(path), [&] {
    for (const Value& entry : json.as_list()) {
      within(fmt::format("entry {}", known.size() + 1),
             [&] { known.push_back(known_fault_from(entry)); });
    }
  });
  return known;
}

bool is_known(const KnownFaults& known, const Finding& finding) {
  return std::ranges::any_of(known,
                             [&](const KnownFault& fault) { return fault.matches(finding); });
}

Verdict::Status add_finding(Record& record, const Finding& finding, const KnownFaults& known,
                            const Announce& announce) {
  const bool accepted = is_known(known, finding);
  (accepted ? record.accepted : record.findings).push_back(finding);
  if (!accepted) announce(finding);
  return accepted ? Verdict::Status::known : Verdict::Status::failed;
}

std::vector<std::string> now_passing(const KnownFaults& known, const Record& record) {
  std::vector<std::string> entries;
  for (const KnownFault& fault : known) {
    const bool needed = std::ranges::any_of(
        record.accepted, [&](const Finding& finding) { return fault.matches(finding); });
    if (!needed && was_put_to_the_test(fault, record)) {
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
