#pragma once

#include <cstdint>

#include <lockstep/fields.h>

namespace lockstep {

enum class FloatFormat : std::uint8_t { float32, tf32, float16, bfloat16 };
constexpr std::array<std::string_view, 4> enum_names(FloatFormat /*tag*/) {
  return {"float32", "tf32", "float16", "bfloat16"};
}

/// With the leading one.
constexpr int significant_bits(FloatFormat format) {
  return format == FloatFormat::float32 ? 24 : format == FloatFormat::bfloat16 ? 8 : 11;
}
/// The distance from 1 to the next value.
constexpr double epsilon_of(FloatFormat format) { return 2.0 / (1 << significant_bits(format)); }
/// Below this, an engine may take a value for zero.
constexpr double smallest_normal(FloatFormat format) {
  return format == FloatFormat::float16 ? 0x1p-14 : 0x1p-126;
}
constexpr double largest_finite(FloatFormat format) {
  return (format == FloatFormat::float16 ? 0x1p15 : 0x1p127) * (2 - epsilon_of(format));
}

/// How an engine computes an op on `float32` tensors. It may always be more accurate than this.
struct Arithmetic {
  /// What each may be rounded to, in either direction.
  FloatFormat operands = FloatFormat::float32;
  FloatFormat accumulator = FloatFormat::float32;
  FloatFormat results = FloatFormat::float32;
  /// The most roundings that a term meets in a reduction, scan, pool or norm; and in a matmul or a
  /// convolution. With 0, the terms may be added in any order.
  std::int64_t sum_depth = 0;
  std::int64_t product_depth = 0;
  /// For Winograd and FFT kernels, whose errors spread: what any sum of products may also be off
  /// by, as a share of the largest that one could be.
  double transform_error = 0;

  bool operator==(const Arithmetic&) const = default;

  LOCKSTEP_FIELDS(operands, accumulator, results, sum_depth, product_depth, transform_error)
};

}  // namespace lockstep
