#pragma once

// The host's one way to round a `float32` to a narrower float type.

#include <algorithm>
#include <bit>
#include <span>

#include <lockstep/element_type.h>

/// Builds a function once for each width of vector, and picks one when the program starts.
#if defined(__x86_64__)
#define LOCKSTEP_WIDEST_LANES [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define LOCKSTEP_WIDEST_LANES
#endif

namespace lockstep {

/// Rounds to the nearest value of a signed float type, with ties to even. An overflow becomes
/// infinite, even in a type that has no infinity. The routine has no branch and compares no floats,
/// so that loops around it become vector code.
class Rounder {
 public:
  constexpr Rounder(ElementType type) : Rounder(type, type) {}
  /// Rounds to the significant bits of `digits`, within the exponents of `range`.
  constexpr Rounder(ElementType digits, ElementType range)
      : dropped_(std::max(24 - significant_bits(digits), 0)),
        half_less_one_(((1 << dropped_) - 1) >> 1),
        tie_breaker_(dropped_ > 0 ? 1 : 0),
        smallest_normal_(bits_of(smallest_normal(range))),
        largest_(bits_of(largest_finite(range))),
        lift_(std::bit_cast<float>(smallest_normal_) * static_cast<float>(1 << dropped_)) {}

  [[gnu::always_inline]] float operator()(float value) const {
    const auto bits = std::bit_cast<std::int32_t>(value);
    const std::int32_t magnitude = bits & magnitude_mask;
    const std::int32_t size = magnitude < infinity_bits ? magnitude : infinity_bits;
    const std::int32_t carried = size + half_less_one_ + (size >> dropped_ & tie_breaker_);
    const std::int32_t normal = carried >> dropped_ << dropped_;
    // The sum has the spacing of the subnormal values.
    const auto subnormal = std::bit_cast<std::int32_t>(std::bit_cast<float>(size) + lift_ - lift_);
    const std::int32_t is_subnormal = size < smallest_normal_ ? -1 : 0;
    const std::int32_t nearest = (subnormal & is_subnormal) | (normal & ~is_subnormal);
    const std::int32_t nan = magnitude > infinity_bits ? magnitude_mask : 0;
    return std::bit_cast<float>((nearest > largest_ ? infinity_bits : nearest) | nan |
                                (bits & ~magnitude_mask));
  }

 private:
  static constexpr std::int32_t magnitude_mask = 0x7fffffff;
  static constexpr std::int32_t infinity_bits = 0x7f800000;

  /// The limits of `float64` become those of `float32`.
  static constexpr std::int32_t bits_of(double limit) {
    return std::bit_cast<std::int32_t>(static_cast<float>(std::clamp(
        limit, smallest_normal(ElementType::float32), largest_finite(ElementType::float32))));
  }

  int dropped_;
  std::int32_t half_less_one_;
  std::int32_t tie_breaker_;
  std::int32_t smallest_normal_;
  std::int32_t largest_;
  float lift_;
};

/// Rounds each value in place. An ElementType converts to a Rounder.
void round_to(Rounder type, std::span<float> values);

}  // namespace lockstep
