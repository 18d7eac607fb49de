#include "fuzz/check/extent.h"

#include <algorithm>

namespace lockstep::fuzz {
namespace {

/// An offset is the same on every case. A relative error grows where terms cancel.
constexpr double absolute_slack = 4;
constexpr double relative_slack = 32;
/// From here on a result is garbage, which may differ from run to run.
constexpr double gross = 0.1;
/// Fewer results say little of how far a fault spreads.
constexpr std::int64_t enough_spreads = 8;

}  // namespace

Extent Extent::of(std::int64_t wrong, double absolute, double largest_value,
                  std::optional<double> spread) {
  const double relative = absolute < largest_value ? absolute / largest_value : 1;
  // Beside a true value of about 0, the slightest offset is relatively huge.
  const bool is_offset = relative >= gross && absolute < gross;
  return {wrong, absolute, relative, is_offset ? 0 : relative, spread.value_or(0), spread ? 1 : 0};
}

void Extent::absorb(const Extent& other) {
  if (other.absolute > absolute_slack * absolute || other.largest_relative > other.relative)
    largest_relative = std::max({largest_relative, other.relative, other.largest_relative});
  largest_spread = std::max(largest_spread, other.largest_spread);
  spreads += other.spreads;
}

bool Extent::covers(const Extent& other) const {
  const bool is_as_small = other.absolute <= absolute_slack * absolute ||
                           other.relative <= relative_slack * largest_relative;
  return is_as_small &&
         (spreads < enough_spreads || other.largest_spread <= 2 * largest_spread + 0.25);
}

bool Extent::is_no_better_than(const Extent& other) const {
  const bool is_as_small = relative >= gross ? absolute >= gross : other.relative < 2 * relative;
  return other.wrong <= wrong + wrong / 4 && (is_as_small || other.absolute <= 2 * absolute);
}

}  // namespace lockstep::fuzz
