#include "fuzz/campaign/known_review.h"

namespace lockstep::fuzz {
namespace {

/// Whether it keeps a report small, and is quick to run.
bool is_handy(const Case& test_case, std::int64_t most_listed) {
  return std::ranges::all_of(test_case.graph.inputs(), [=](const Input& input) {
    return input.spec.shape.elements() <=
           (std::holds_alternative<Listed>(input.source) ? most_listed : 1 << 20);
  });
}

Case kept_case_from(const Dict& json) {
  return within("--known", [&] { return case_from_json(json); });
}

}  // namespace

void attach_cases(Finding& finding, const Shrunk& shrunk) {
  // To try a hang again would cost a timeout, and on a GPU a reset.
  if (finding.kind == Fault::timeout || !is_handy(shrunk.test_case, 1 << 14)) return;
  finding.shrunk = case_to_json(shrunk.test_case).as_dict();
  for (Case near_miss : shrunk.near_misses) {
    near_miss.note.clear();
    if (is_handy(near_miss, 1 << 8))
      finding.near_misses.push_back(case_to_json(near_miss).as_dict());
  }
}

KnownReview::KnownReview(const KnownFaults& known) {
  for (const KnownFault& fault : known) {
    entries_.push_back({fault, Fate::untried, fault.origin});
    if (fault.origin) entries_.back().accepted->count = 0;
  }
}

std::vector<Shrunk> KnownReview::try_again(Worker& worker, const Record& record) {
  std::vector<Shrunk> worse;
  for (Entry& entry : entries_) {
    const KnownFault& fault = entry.fault;
    if (!fault.origin || !fault.origin->shrunk) continue;
    if (fault.settings != record.plan->settings) {
      // Under other settings, its cases may rightly do otherwise.
      entry.accepted->shrunk.reset();
      entry.accepted->near_misses.clear();
    } else if (std::ranges::count(record.engines, fault.engine, &EngineSummary::name) > 0) {
      if (std::optional<Shrunk> shown = try_again(worker, entry))
        worse.push_back(std::move(*shown));
    }
  }
  return worse;
}

std::optional<Shrunk> KnownReview::try_again(Worker& worker, Entry& entry) const {
  const Finding& origin = *entry.fault.origin;
  const Case shrunk = kept_case_from(*origin.shrunk);
  const Verdict verdict = worker(shrunk);
  const Finding* again = verdict.of_engine(origin.engine);
  if (again == nullptr) {
    if (verdict.status != Verdict::Status::skipped) entry.fate = Fate::gone;
    return std::nullopt;
  }
  entry.fate = Fate::worse;
  if (again->kind != origin.kind ||
      (again->extent && origin.extent && !origin.extent->is_no_better_than(*again->extent)))
    return Shrunk{shrunk, *again};
  for (const Dict& json : origin.near_misses) {
    const Case near_miss = kept_case_from(json);
    const Verdict now = worker(near_miss);
    if (const Finding* spread = now.of_engine(origin.engine);
        spread != nullptr && !entry_for(*spread))
      return Shrunk{near_miss, *spread};
  }
  entry.fate = Fate::same;
  return std::nullopt;
}

std::optional<std::size_t> KnownReview::entry_for(const Finding& finding) const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].fault.is_about(finding) && covers(i, finding)) return i;
  }
  return std::nullopt;
}

bool KnownReview::covers(std::size_t entry, const Finding& finding) const {
  return entries_[entry].may_excuse() && entries_[entry].fault.covers(finding);
}

bool KnownReview::is_worse(const Finding& finding) const {
  bool has_entry = false;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const KnownFault& fault = entries_[i].fault;
    const KnownFault anywhere{.engine = fault.engine, .op = fault.op, .kind = fault.kind};
    if (!fault.origin || !entries_[i].may_excuse() || !anywhere.is_about(finding)) continue;
    if (covers(i, finding)) return false;
    has_entry = true;
  }
  return has_entry;
}

void KnownReview::accept(std::size_t entry, const Finding& finding) {
  const std::scoped_lock lock(accepting_);
  auto& [fault, fate, accepted] = entries_[entry];
  if (fault.origin) {
    // Its extent stays as it was, or a fault could grow a little each night.
    ++accepted->count;
  } else if (accepted) {
    accepted->absorb(finding);
  } else {
    accepted = finding;
    std::tie(accepted->paths, accepted->note) = std::tie(fault.paths, fault.note);
  }
}

void KnownReview::settle(Record& record) const {
  for (const auto& [fault, fate, accepted] : entries_) {
    if (fate == Fate::worse) {
      // A run that was cut short may have no finding to take its place.
      if (record.interrupted || !record.errors.empty()) record.accepted.push_back(accepted.value());
      continue;
    }
    const bool was_needed = fate == Fate::same || (accepted && accepted->count > 0);
    if (!was_needed && (fate == Fate::gone || was_put_to_the_test(fault, record)))
      record.now_passing.push_back(fault.as_json());
    // A rare fault may only have gone unmet, unless its own case passes.
    if (accepted && (was_needed || fate != Fate::gone)) record.accepted.push_back(*accepted);
  }
}

}  // namespace lockstep::fuzz
