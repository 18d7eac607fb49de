#include "fuzz/record/known.h"

#include <cstring>
#include <sstream>

#include "common/base/codecs.h"
#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

/// An entry that states no error excuses this much without a trigger. That is 8,000 ULP.
constexpr double slight_error = 0.001;

bool is_within(const Finding& finding, double error) {
  return finding.extent && std::min(finding.extent->relative, finding.extent->absolute) <= error;
}

KnownFault known_fault_from(const Value& json) {
  auto fault = decode<KnownFault>(json);
  require(fault.name || fault.op || !fault.paths.empty() || !fault.text.empty(),
          "give a name, an op, paths or a text; this would accept everything");
  require(fault.error.value_or(0) >= 0, "error must be at least 0");
  constexpr std::array not_ops{"input", "read", "dispose"};
  if (fault.op && !is_onnx_op(*fault.op) && std::ranges::count(not_ops, *fault.op) == 0)
    builtin_ops().at(*fault.op);
  return fault;
}

/// For a report from before findings had extents. One element says little of the relative error, so
/// this tells only a slight fault from a gross one.
std::optional<Extent> extent_in(const std::string& message) {
  const std::size_t got_at = message.rfind(" got ");
  const std::size_t wanted_at = message.rfind(", wanted ");
  if (got_at == std::string::npos || wanted_at == std::string::npos) return std::nullopt;
  const double wanted = std::strtod(&message[wanted_at + std::strlen(", wanted ")], nullptr);
  const double error =
      std::abs(std::strtod(&message[got_at + std::strlen(" got ")], nullptr) - wanted);
  if (!(error < std::abs(wanted) + 1)) return std::nullopt;
  const double relative = std::clamp(error / std::abs(wanted), 0.002, 1.0);
  return Extent{INT32_MAX, error, relative, relative};
}

KnownFault entry_for(Finding finding, const Record& record) {
  if (finding.kind == Fault::value && !finding.extent) finding.extent = extent_in(finding.message);
  // A campaign's cases are never met again, but its causes are.
  return {.name = record.plan ? std::nullopt : std::optional(finding.name),
          .engine = finding.engine,
          .op = finding.op,
          .kind = finding.kind,
          .paths = finding.paths,
          .origin = finding,
          .settings = record.plan.value_or(Plan()).settings};
}

/// Each has ONNX's ops, with `+` between them.
bool has_all_ops(const std::string& model, const std::string& wanted) {
  std::istringstream ops(wanted);
  for (std::string op; std::getline(ops, op, '+');) {
    if (("+" + model + "+").find("+" + op + "+") == std::string::npos) return false;
  }
  return true;
}

KnownFaults all_findings_of(const Record& record) {
  KnownFaults known;
  for (const auto* findings : {&record.findings, &record.accepted}) {
    for (const Finding& finding : *findings) known.push_back(entry_for(finding, record));
  }
  return known;
}

}  // namespace

bool KnownFault::is_about(const Finding& finding) const {
  if (origin && !name && !origin->nodes.empty()) return origin->explains(finding);
  const bool has_op = !op || op == finding.op ||
                      (is_onnx_op(*op) && has_all_ops(finding.op, *op)) ||
                      (origin && std::ranges::count(origin->other_ops, finding.op) > 0);
  return (!name || name == finding.name) && (!engine || engine == finding.engine) && has_op &&
         (!kind || kind == finding.kind) && finding.took_all(paths) &&
         (finding.pattern + "\n" + finding.message).find(text) != std::string::npos;
}

bool KnownFault::covers(const Finding& finding) const {
  if (!origin) {
    if (finding.kind == Fault::value && error) return is_within(finding, *error);
    const bool has_trigger =
        !paths.empty() || !text.empty() || (op && op->find('+') != std::string::npos);
    if (has_trigger) return true;
    // Any other kind has no size, so the entry must name it.
    return finding.kind == Fault::value ? is_within(finding, slight_error)
                                        : kind || finding.kind == Fault::drift;
  }
  const bool has_own_words =
      finding.kind == Fault::error || finding.kind == Fault::crash || finding.kind == Fault::drift;
  if (has_own_words && !origin->sounds_like(finding)) return false;
  if (!origin->extent || !finding.extent) return true;
  return name ? origin->extent->is_no_better_than(*finding.extent)
              : origin->extent->covers(*finding.extent);
}

bool KnownFault::rests_on_trigger(const Finding& finding) const {
  return !origin && !error && !paths.empty() && !is_within(finding, slight_error);
}

std::string KnownFault::as_json() const {
  Dict members = encode(*this).as_dict();
  const Value blank = encode(KnownFault());
  for (const auto& [key, unset] : blank.as_dict()) {
    if (members.at(key) == unset) members.erase(key);
  }
  return compact_json(members);
}

bool was_put_to_the_test(const KnownFault& fault, const Record& record) {
  // The fault is still there, and only worse than the entry allows.
  if (std::ranges::any_of(record.findings,
                          [&](const Finding& finding) { return fault.is_about(finding); }))
    return false;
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
    // Only a finding has the traits of a model, and a rare one may just have gone unmet.
    if (is_onnx_op(fault.op.value_or(record.plan ? record.plan->ops.at(0) : ""))) return false;
    return (!fault.engine || fault.engine == entry.first) &&
           (!fault.op || tally.ops.contains(*fault.op)) &&
           std::ranges::all_of(fault.paths,
                               [&](const auto& path) { return tally.paths.contains(path); });
  });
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
    if (!needed && was_put_to_the_test(fault, record)) entries.push_back(fault.as_json());
  }
  return entries;
}

}  // namespace lockstep::fuzz
