#include "fuzz/campaign/known_review.h"

#include <bit>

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

/// Those of the inputs, sorted.
std::vector<std::int64_t> sizes_in(const Case& test_case) {
  std::vector<std::int64_t> sizes;
  for (const Input& input : test_case.graph.inputs())
    sizes.insert(sizes.end(), input.spec.shape.begin(), input.spec.shape.end());
  std::ranges::sort(sizes);
  return sizes;
}

std::int64_t largest_size_in(const Case& test_case) {
  const std::vector<std::int64_t> sizes = sizes_in(test_case);
  return sizes.empty() ? 1 : sizes.back();
}

/// Whether an edit leaves each size of over two blocks its remainder, or else makes that size 1.
/// With any other size, a new fault's case could come to trigger a known fault in a loop's tail.
bool keeps_remainders(const Case& before, const Case& after, std::int64_t block) {
  if (after.graph.steps().size() < before.graph.steps().size()) return true;
  std::vector<std::int64_t> gone;
  std::vector<std::int64_t> added;
  std::ranges::set_difference(sizes_in(before), sizes_in(after), std::back_inserter(gone));
  std::ranges::set_difference(sizes_in(after), sizes_in(before), std::back_inserter(added));
  if (gone.empty() || gone.back() <= 2 * block) return true;
  return std::ranges::all_of(added, [&](std::int64_t size) {
    return size == 1 ||
           std::ranges::any_of(gone, [&](std::int64_t old) { return (old - size) % block == 0; });
  });
}

/// Kernel paths cannot tell two faults apart, since one fault's shrunk cases differ in the reshapes
/// and moves around it. An outside engine's traits are what a case needs.
Names traits_of(const Finding& finding) {
  Names traits = finding.paths;
  std::erase_if(traits, [](const std::string& path) { return !path.starts_with("with."); });
  return traits;
}

}  // namespace

void note_exceeded_limit(const KnownFault& fault, Record& record) {
  const auto finding = std::ranges::find_if(
      record.findings, [&](const Finding& each) { return fault.is_about(each); });
  if (fault.origin || finding == record.findings.end()) return;
  // A campaign's finding is shrunk, and may have a smaller error than the case that failed.
  if (fault.covers(*finding) && (finding->kind != Fault::value || !record.plan)) return;
  const char* advice = finding->kind != Fault::value ? "it names no kind: add `kind` to the entry"
                       : fault.error
                           ? "its error cap is exceeded: raise the entry's `error`"
                           : "its error cap of 0.001 is exceeded: add `error` to the entry";
  record.changes.push_back({.message = fmt::format("the known failure {} matches {}, but {}",
                                                   fault.as_json(), finding->name, advice)});
}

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
    const Finding* spread = now.of_engine(origin.engine);
    if (spread == nullptr) continue;
    const std::optional<std::size_t> other = entry_for(*spread);
    if (!other) return Shrunk{near_miss, *spread};
    if (!can_compare(*other, *spread)) continue;
    const auto result = compare(worker, *other, near_miss, *spread);
    if (const auto* unlike = std::get_if<Shrunk>(&result)) return *unlike;
  }
  entry.fate = Fate::same;
  entry.size = largest_size_in(shrunk);
  for (const Input& input : shrunk.graph.inputs())
    entry.elements = std::max(entry.elements, input.spec.shape.elements());
  return std::nullopt;
}

std::optional<std::size_t> KnownReview::entry_for(const Finding& finding) const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].fault.is_about(finding) && covers(i, finding)) return i;
  }
  return std::nullopt;
}

bool KnownReview::can_compare(std::size_t entry, const Finding& finding) const {
  const bool is_cheap =
      finding.kind == Fault::value || finding.kind == Fault::shape || finding.kind == Fault::memory;
  return is_cheap && !finding.shrunk && finding.nodes.empty() &&
         entries_[entry].fate == Fate::same && entries_[entry].fault.op == finding.op;
}

std::variant<std::size_t, Shrunk> KnownReview::compare(Worker& worker, std::size_t entry,
                                                       const Case& test_case,
                                                       const Finding& finding) const {
  std::optional<std::size_t> alike;
  const auto look_for_entry = [&](const Case& smaller, const Finding& now) {
    for (std::size_t i = 0; i < entries_.size() && !alike; ++i) {
      const Entry& each = entries_[i];
      if (!each.fault.is_about(finding) || !covers(i, finding)) continue;
      // A fault that needs so many elements may have them all on one axis.
      const std::int64_t largest = std::max<std::int64_t>(128, 4 * each.elements);
      if (!can_compare(i, finding) ||
          (each.fault.origin->took_all(traits_of(now)) && largest_size_in(smaller) <= largest))
        alike = i;
    }
  };
  look_for_entry(test_case, finding);
  if (alike) return *alike;
  // A fault that comes and goes cannot be shrunk.
  const std::optional<Finding> again = confirm(std::ref(worker), test_case, finding);
  if (!again) return entry;

  const auto block = static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(8, entries_[entry].size))));
  Case best = test_case;
  Case tried;
  const Check check = [&](const Case& smaller) -> Verdict {
    if (!keeps_remainders(best, smaller, block)) return {Verdict::Status::skipped};
    // A second run before the next edit only confirms the finding, on fewer steps.
    if (tried.graph.inputs().empty()) tried = smaller;
    return worker(smaller);
  };
  const ShrinkOptions options{
      .time_limit = Seconds(30),
      .keeps =
          [&](const Finding& now) {
            look_for_entry(tried, now);
            return true;
          },
      .on_progress =
          [&](const Case& smallest) { std::tie(best, tried) = std::pair(smallest, Case()); },
      .is_enough = [&](const Finding&) { return alike.has_value(); }};
  Shrunk shrunk = shrink(check, test_case, *again, options);
  const auto is_random = [](const Input& input) {
    return std::holds_alternative<Random>(input.source);
  };
  std::vector<Input> inputs = shrunk.test_case.graph.inputs();
  if (!alike && !shrunk.is_unfinished && std::ranges::any_of(inputs, is_random)) {
    // Random values change with their shape, and so lose a rare value that the fault may need.
    for (Input& input : inputs) input.source = input.values();
    Case listed = shrunk.test_case.with(std::move(inputs), shrunk.test_case.graph.steps());
    listed.settings = shrunk.test_case.settings;
    shrink(check, listed, shrunk.finding, options);
  }
  if (alike) return *alike;
  return shrunk;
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
  auto& [fault, fate, accepted, size, elements] = entries_[entry];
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
  for (const auto& [fault, fate, accepted, size, elements] : entries_) {
    note_exceeded_limit(fault, record);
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
