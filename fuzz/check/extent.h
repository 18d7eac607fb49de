#pragma once

#include <lockstep/fields.h>

namespace lockstep::fuzz {

/// How wrong a result is. It tells a known fault from a worse one in the same kernel.
struct Extent {
  /// Of the wrong elements: their number, their largest error, and that as a share of their largest
  /// true value, up to 1.
  std::int64_t wrong = 0;
  double absolute = 0;
  double relative = 0;

  // Over all findings with this cause.

  /// Of those whose absolute error is not just like this one's.
  double largest_relative = 0;
  /// The share of a result that was wrong, among so many that were large enough to tell.
  double largest_spread = 0;
  std::int64_t spreads = 0;

  /// Of one result. `spread` is left out if that is too small to tell.
  static Extent of(std::int64_t wrong, double absolute, double largest_value,
                   std::optional<double> spread);

  void absorb(const Extent& other);
  /// Whether the fault could give `other`, on another case. It could not if the error is over 4
  /// times this one, and relatively over 32 times any seen. Nor could it if the wrong share of the
  /// result is over twice the largest of at least 8 seen, plus a quarter.
  bool covers(const Extent& other) const;
  /// The same, on this very case. It could not if the error has more than doubled, unless the
  /// result was garbage already, or if over a quarter more elements are wrong.
  bool is_no_better_than(const Extent& other) const;

  LOCKSTEP_FIELDS(wrong, absolute, relative, largest_relative, largest_spread, spreads)
};

}  // namespace lockstep::fuzz
