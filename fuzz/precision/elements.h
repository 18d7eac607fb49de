#pragma once

// The loops over elements, which take most of a study's time.

#include <span>

#include <lockstep/graph.h>

#include "fuzz/check/compare.h"
#include "fuzz/record/precision.h"

namespace lockstep::fuzz {

/// A format, or only its digits with the exponents of `float32`.
struct Rounding {
  FloatFormat format = FloatFormat::float16;
  bool has_its_range = true;

  auto operator<=>(const Rounding&) const = default;
};

/// To the nearest, with ties to even.
void round_all(std::span<float> values, const Rounding& rounding);
Tensor rounded(const Tensor& x, const Rounding& rounding);

/// Of any dtype. Nothing if no element is finite.
std::optional<ValueRange> finite_range(const HostTensor& tensor);

/// What a format would make of some floats.
struct RangeStats {
  RangeStats(const HostTensor& tensor, FloatFormat format);

  std::optional<ValueRange> range;
  std::int64_t overflows = 0;
  std::int64_t zeroed = 0;
  /// The least magnitude, other than zero.
  double smallest;
};

/// A step on floats as an engine does it that adds term after term, and rounds each running sum.
/// Nothing for an op whose sums, if it has any, are not modelled.
std::optional<Tensor> with_narrow_sums(const Graph::Step& step, const std::vector<Tensor>& operands,
                                       const Shape& result, const Rounding& rounding);

}  // namespace lockstep::fuzz
