#pragma once

#include <set>

#include "common/base/stopwatch.h"
#include "fuzz/check/finding.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

struct Shrunk {
  Case test_case;
  Finding finding;
  /// Some cases on the way that have the op, and passed.
  std::vector<Case> near_misses;
  /// Whether time ran out first.
  bool is_unfinished = false;
};

struct ShrinkOptions {
  /// After this long, the smallest case so far is the answer.
  Seconds time_limit{60};
  const OpEntries* entries = &builtin_entries();
  /// What a finding must be besides, so that shrinking cannot slide to a lesser fault.
  std::function<bool(const Finding&)> keeps = [](const Finding&) { return true; };
  /// Told of the smallest case so far, before each try.
  std::function<void(const Case&)> on_progress = [](const Case&) {};
  /// Whether a finding needs no more shrinking.
  std::function<bool(const Finding&)> is_enough = [](const Finding&) { return false; };
};

/// Keeps the smallest case so far that shows a fault. It knows no edit: passes propose those, and
/// it runs no case twice.
class Shrinker {
 public:
  /// Tries each of its edits once, and goes on from where it is when one is kept.
  using Pass = std::function<void()>;
  /// Given a smaller case and its finding, gives the finding if that is the same fault as `best`.
  using SameFault =
      std::function<std::optional<Finding>(const Case&, const Finding&, const Finding& best)>;

  /// `check` and `options` must outlive this.
  Shrinker(const Check& check, Shrunk start, const ShrinkOptions& options, SameFault same_fault)
      : check_(check),
        options_(options),
        same_fault_(std::move(same_fault)),
        best_(std::move(start)) {}

  const Shrunk& best() const { return best_; }
  bool is_done();
  /// Keeps the case that `edit` gives, if that shows the same fault. An edit that makes no sound
  /// case throws InvalidArgument.
  bool attempt(const std::function<Case()>& edit);
  /// Repeats the passes until none of them keeps an edit. Says whether any did.
  bool run(const std::vector<Pass>& passes);

 private:
  void note_near_miss(Case passing);

  const Check& check_;
  const ShrinkOptions& options_;
  SameFault same_fault_;
  Shrunk best_;
  Stopwatch stopwatch_;
  std::set<std::string> tried_;
  std::uint64_t kept_ = 0;
  std::uint64_t near_misses_ = 0;
};

}  // namespace lockstep::fuzz
