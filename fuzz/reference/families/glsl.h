#pragma once

// For the bounds of an engine that computes each op by its textbook formula, on GLSL's own
// functions. They follow from what GLSL ES allows those, as Khronos's conformance tests enforce it.

#include "fuzz/reference/families/families.h"

namespace lockstep::fuzz {

/// Near 1, `log` has an absolute error of 2^-21. That of `log2` and a product has twice as much.
constexpr double log_error = 0x1p-20;
constexpr double trigonometry_error = 0x1p-11;
constexpr double angle_ulps = 4096;

inline Allowed glsl_sqrt(const Allowed& x) {
  return mapped(x, [](double v) { return std::sqrt(v); }).widened(function_ulps);
}

inline double largest_magnitude(const Operand& x) {
  double largest = 0;
  for (const double value : x.values) largest = std::max(largest, std::abs(value));
  return largest;
}

inline GlslBound by_absolute(double error) {
  return [error](const Index&, const Allowed& strict) { return strict.widened(0, error); };
}

inline WithOptions<GlslBound, Operands> off_by(double error) {
  return [error](const Operands&, const std::any&) { return by_absolute(error); };
}

/// `exp(x) - 1` is only as good as the 1.
inline GlslBound glsl_elu(double alpha) {
  return by_absolute(std::abs(alpha) * function_ulps * epsilon);
}

}  // namespace lockstep::fuzz
