#pragma once

// Each family of entries, and what one family uses of another.

#include "common/base/numeric.h"
#include "fuzz/reference/lines.h"

namespace lockstep::fuzz {

void add_function_entries(OpEntries& entries);
void add_arithmetic_entries(OpEntries& entries);
void add_reduction_entries(OpEntries& entries);
void add_normalisation_entries(OpEntries& entries);
void add_matmul_entries(OpEntries& entries);
void add_convolution_entries(OpEntries& entries);
void add_quantised_entries(OpEntries& entries);
void add_pooling_entries(OpEntries& entries);
void add_resize_entries(OpEntries& entries);
void add_movement_entries(OpEntries& entries);
void add_indexing_entries(OpEntries& entries);

// Bounds in words.
constexpr const char* exact = "exact";
constexpr const char* one_rounding = "1 ULP; exact if the result is a float";
constexpr const char* a_sum = "a sum";

/// `int32` arithmetic wraps, and so carries no range.
inline Allowed wrapped(std::int64_t value, bool operands_are_exact) {
  const auto low_bits = static_cast<std::int32_t>(value);
  return operands_are_exact ? low_bits : Allowed::anything(low_bits);
}
inline std::int64_t integer(const Allowed& x) { return static_cast<std::int64_t>(x.value); }

/// An attribute as the engines see it.
inline double as_float32(double attribute) { return to_float(attribute); }

/// Without rounding, as in a sum of products.
inline double times(double a, double b) { return a * b; }
/// These let a NaN win.
inline double smaller(double a, double b) { return std::isnan(a) || a < b ? a : b; }
inline double larger(double a, double b) { return std::isnan(a) || a > b ? a : b; }
/// Whether a later value takes the place of the first maximum so far.
inline bool outranks(double later, double best) {
  return !std::isnan(best) && (std::isnan(later) || later > best);
}

Allowed squared(const Allowed& x);
/// 16 ULP, and the 2 * abs(exponent) that GLSL grants an exponential.
double exponential_ulps(double exponent);
Allowed exponential(const Allowed& x);
Allowed logarithm(const Allowed& x);
Allowed activated(const Allowed& x, Activation activation, const Allowed& alpha_or_slope);
Allowed folded(const Line& line, double start, double (*combine)(double, double));
// These take a line of the first operand's dtype.
Allowed sum(const Line& line, const Operands& in);
Allowed product(const Line& line, const Operands& in);
Allowed logsumexp(const Line& line, const Operands& in);

template <class Options>
std::int64_t axis_length(const OperandSpecs& operands, const Options& options) {
  return operands[0]->shape[static_cast<int>(options.axis)];
}

/// The cost of an op that goes over each line twice.
inline std::int64_t two_passes(const OperandSpecs& /*operands*/, const std::any& /*options*/) {
  return 2;
}

}  // namespace lockstep::fuzz
