#include "fuzz/precision/elements.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include <lockstep/allowed.h>

#if defined(__x86_64__)
#define LOCKSTEP_WIDEST_LANES [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define LOCKSTEP_WIDEST_LANES
#endif

namespace lockstep::fuzz {
namespace {

constexpr std::int32_t magnitude_mask = 0x7fffffff;
constexpr std::int32_t infinity_bits = 0x7f800000;

std::int32_t bits_of(double value) {
  return std::bit_cast<std::int32_t>(static_cast<float>(value));
}

/// It has no branch and compares no floats, so that loops around it become vector code.
class Rounder {
 public:
  explicit Rounder(const Rounding& rounding) : dropped_(24 - significant_bits(rounding.format)) {
    const FloatFormat range = rounding.has_its_range ? rounding.format : FloatFormat::float32;
    smallest_normal_ = bits_of(smallest_normal(range));
    largest_ = bits_of(largest_finite(range));
    lift_ = static_cast<float>(std::ldexp(smallest_normal(range), dropped_));
  }

  [[gnu::always_inline]] float operator()(float value) const {
    const auto bits = std::bit_cast<std::int32_t>(value);
    const std::int32_t size = std::min(bits & magnitude_mask, infinity_bits);
    const std::int32_t half_less_one = (1 << dropped_ >> 1) - 1;
    const std::int32_t normal = (size + half_less_one + (size >> dropped_ & 1)) >> dropped_
                                                                                       << dropped_;
    // The sum has the spacing of the subnormal values.
    const auto subnormal = std::bit_cast<std::int32_t>(std::bit_cast<float>(size) + lift_ - lift_);
    const std::int32_t is_subnormal = size < smallest_normal_ ? -1 : 0;
    const std::int32_t nearest = (subnormal & is_subnormal) | (normal & ~is_subnormal);
    const std::int32_t nan = (bits & magnitude_mask) > infinity_bits ? magnitude_mask : 0;
    return std::bit_cast<float>((nearest > largest_ ? infinity_bits : nearest) | nan |
                                (bits & ~magnitude_mask));
  }

 private:
  int dropped_;
  std::int32_t smallest_normal_;
  std::int32_t largest_;
  float lift_;
};

}  // namespace

LOCKSTEP_WIDEST_LANES void round_all(std::span<float> values, const Rounding& rounding) {
  const Rounder rounded(rounding);
  for (float& value : values) value = rounded(value);
}

LOCKSTEP_WIDEST_LANES void add_rounded(std::span<float> sums, float factor, const float* terms,
                                       const Rounding& rounding) {
  const Rounder rounded(rounding);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = rounded(sums[i] + factor * terms[i]);
}

RangeStats::RangeStats(const HostTensor& tensor, FloatFormat format) : smallest(infinity) {
  if (tensor.dtype() != DType::float32) return;
  const std::span<const float> values = tensor.values<float>();
  std::vector<float> held(values.begin(), values.end());
  round_all(held, {format});
  ValueRange seen{infinity, -infinity};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    if (!std::isfinite(value)) continue;
    seen = {std::min(seen.low, value), std::max(seen.high, value)};
    if (value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    overflows += std::isinf(held[i]) ? 1 : 0;
    zeroed += held[i] == 0 ? 1 : 0;
  }
  if (seen.low <= seen.high) range = seen;
}

}  // namespace lockstep::fuzz
