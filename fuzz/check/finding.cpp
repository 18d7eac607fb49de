#include "fuzz/check/finding.h"

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

/// Without its numbers, and the names and types that have digits. What comes far down a message is
/// mostly the consequences.
std::string wording_of(const std::string& message) {
  std::string wording;
  std::string word;
  for (const char letter : message + " ") {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
      word += letter;
      continue;
    }
    if (word.find_first_of("0123456789") == std::string::npos) wording += word;
    word.clear();
  }
  return wording.substr(0, 120);
}

/// The first words of a message, without its numbers and shapes.
std::string gist_of(std::string message) {
  // These tell only how the checker came upon it.
  if (message.starts_with("probed with") || message.starts_with("on another engine's"))
    message.erase(0, message.find(':'));
  std::erase_if(message, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return message.substr(0, 24);
}

}  // namespace

bool Finding::same_fault(const Finding& other) const {
  const bool is_same_place = passes ? other.passes.has_value()
                                    : !other.passes && region.empty() == other.region.empty() &&
                                          (op == other.op || !region.empty());
  return engine == other.engine && kind == other.kind && cause == other.cause && is_same_place &&
         (kind != Fault::error || sounds_like(other));
}

bool Finding::explains(const Finding& other) const {
  // An engine's own words tell more of why it refuses a model than the model's nodes do.
  if (kind == Fault::error && !nodes.empty())
    return engine == other.engine && other.kind == kind && says_the_same(other);
  // A fault in the plainest use of an op must not stand for all that the op has.
  if (nodes.size() == 1 && paths.empty() && !other.paths.empty()) return false;
  return same_fault(other) && other.took_all(paths);
}

bool Finding::sounds_like(const Finding& other) const {
  return gist_of(message) == gist_of(other.message);
}

bool Finding::says_the_same(const Finding& other) const {
  return wording_of(message) == wording_of(other.message);
}

bool Finding::involves(const std::string& other_op) const {
  return ("+" + op + "+" + join(other_ops, "+") + "+").find("+" + other_op + "+") !=
         std::string::npos;
}

bool Finding::took_all(const std::vector<std::string>& wanted) const {
  return std::ranges::all_of(wanted,
                             [&](const auto& path) { return std::ranges::count(paths, path) > 0; });
}

void Finding::absorb(const Finding& other) {
  count += other.count;
  if (extent && other.extent) extent->absorb(*other.extent);
  const auto add_op = [&](const std::string& name) {
    if (name != op && std::ranges::count(other_ops, name) == 0) other_ops.push_back(name);
  };
  add_op(other.op);
  std::ranges::for_each(other.other_ops, add_op);
}

void Verdict::add(Verdict more) {
  const auto append = [](auto& to, auto& from) { std::ranges::move(from, std::back_inserter(to)); };
  append(findings, more.findings);
  append(losses, more.losses);
  append(layers, more.layers);
  append(proved, more.proved);
  measures.merge(more.measures);
  for (UnprovenStep& step : more.unproven) {
    const auto same = std::find_if(
        unproven.rbegin(), unproven.rend(),
        [&](const UnprovenStep& each) { return each.step == step.step && each.op == step.op; });
    if (same == unproven.rend()) {
      unproven.push_back(std::move(step));
      continue;
    }
    same->reason = std::max(same->reason, step.reason);
    for (const std::string& engine : step.engines) {
      if (std::ranges::count(same->engines, engine) == 0) same->engines.push_back(engine);
    }
  }
  for (StatisticalStep& step : more.statistical) {
    const auto same = std::ranges::find(statistical, step.step, &StatisticalStep::step);
    StatisticalStep& kept = same == statistical.end() ? statistical.emplace_back(step) : *same;
    kept.sensitivity = std::max(kept.sensitivity, step.sensitivity);
    kept.length = std::max(kept.length, step.length);
  }
  if (!more.reason.empty()) reason = more.reason;
  if (!findings.empty()) reason.clear();
  status = !findings.empty() ? Status::failed : reason.empty() ? Status::passed : Status::skipped;
}

const Finding* Verdict::of_engine(std::string_view engine) const {
  const auto found = std::ranges::find(findings, engine, &Finding::engine);
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace lockstep::fuzz
