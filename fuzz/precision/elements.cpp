#include "fuzz/precision/elements.h"

#include <cmath>

#include <lockstep/allowed.h>

#include "common/tensor/rounding.h"

namespace lockstep::fuzz {
namespace {

Rounder rounder_for(const Rounding& rounding) {
  return {rounding.format, rounding.has_its_range ? rounding.format : FloatFormat::float32};
}

}  // namespace

void round_all(std::span<float> values, const Rounding& rounding) {
  round_to(rounder_for(rounding), values);
}

LOCKSTEP_WIDEST_LANES void add_rounded(std::span<float> sums, float factor, const float* terms,
                                       const Rounding& rounding) {
  const Rounder rounded = rounder_for(rounding);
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
