#pragma once

#include <cstdint>

#include <lockstep/element_type.h>

namespace lockstep {

/// An element type that must be a float.
using FloatFormat = ElementType;

/// A format in a file's `arithmetic`, which allows fewer types than a model does, and also `tf32`.
struct ArithmeticFormat {
  static constexpr std::array choices{FloatFormat::float32, FloatFormat::tf32, FloatFormat::float16,
                                      FloatFormat::bfloat16};

  FloatFormat format = FloatFormat::float32;
};

template <>
struct Codec<ArithmeticFormat> {
  static ArithmeticFormat decode(const Value& value);
  static Value encode(ArithmeticFormat choice) { return name_of(choice.format); }
  static std::string type();
};

/// With `nearest`, a tie may go either way.
enum class RoundingRule : std::uint8_t { any, nearest };
constexpr std::array<std::string_view, 2> enum_names(RoundingRule /*tag*/) {
  return {"any", "nearest"};
}

/// How an engine computes an op on `float32` tensors. It may always be more accurate than this.
struct Arithmetic {
  /// What each may be rounded to.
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
  /// How results and sums are rounded to 16 bits.
  RoundingRule rounding = RoundingRule::any;

  bool operator==(const Arithmetic&) const = default;

  template <class Self>
  static void fields(Self& self, auto field) {
    const auto format_field = [&](std::string_view name, auto& format) {
      ArithmeticFormat choice{format};
      field(name, choice);
      if constexpr (!std::is_const_v<Self>) format = choice.format;
    };
    format_field("operands", self.operands);
    format_field("accumulator", self.accumulator);
    format_field("results", self.results);
    field("sum_depth", self.sum_depth);
    field("product_depth", self.product_depth);
    field("transform_error", self.transform_error);
    field("rounding", self.rounding);
  }
};

}  // namespace lockstep
