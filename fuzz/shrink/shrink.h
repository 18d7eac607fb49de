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
  /// Has `try_edits` take each of the passes in turn, until none of them keeps an edit. Says
  /// whether any did.
  bool run(const auto& passes, const auto& try_edits) {
    const std::uint64_t at_start = kept_;
    for (std::size_t next = 0, idle = 0; idle < passes.size() && !is_done(); ++next) {
      const std::uint64_t before = kept_;
      try_edits(passes[next % passes.size()]);
      idle = kept_ == before ? idle + 1 : 0;
    }
    return kept_ > at_start;
  }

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

/// Tries to drop ever shorter runs of items, down to `shortest`, as in Zeller's delta debugging.
/// `drop` is given the first item of a run and its end, and says whether the run has gone.
void drop_runs(const auto& count, std::int64_t shortest, const auto& drop) {
  for (std::int64_t length = count() / 2; length >= shortest; length /= 2) {
    for (std::int64_t first = 0; first < count();) {
      if (!drop(first, std::min(first + length, count()))) first += length;
    }
  }
}

// Edits of a tensor, for cases with steps and for models.

using ElementChange = std::function<double(double value, std::int64_t flat)>;
Listed with_elements(const HostTensor& tensor, DType dtype, const ElementChange& change);
/// Its start on each axis, or its end. An empty tensor grows by ones.
Listed cropped(const HostTensor& tensor, const Shape& shape, bool keep_end = false);
Listed with_shape(const HostTensor& tensor, const Shape& shape);

/// `base` with edited parts. Throws InvalidArgument if they make no case, or an invalid one where
/// it was valid.
Case sound_case(const Case& base, std::vector<Input> inputs, std::vector<Step> steps,
                const OpEntries& entries = builtin_entries());

/// Shrinks steps, shapes, attributes, values and settings together, keeping the same fault.
Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
              const ShrinkOptions& options = {});

}  // namespace lockstep::fuzz
