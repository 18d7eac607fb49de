#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace lockstep {

constexpr std::int64_t ceil_div(std::int64_t count, std::int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

/// The nearest float, or an infinity beyond their range, where a plain cast is undefined.
inline float to_float(double value) {
  constexpr double overflow = 0x1.ffffffp127;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (std::abs(value) >= overflow) return value > 0 ? infinity : -infinity;
  return static_cast<float>(value);
}

inline bool fits_int32(double value) {
  return value == std::trunc(value) && value >= INT32_MIN && value <= INT32_MAX;
}

}  // namespace lockstep
