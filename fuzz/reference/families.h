#pragma once

#include <cmath>

#include <lockstep/options.h>

#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

void add_function_references(References& references);
void add_arithmetic_references(References& references);
void add_reduction_references(References& references);
void add_normalisation_references(References& references);
void add_product_references(References& references);
void add_pooling_references(References& references);
void add_resize_references(References& references);
void add_movement_references(References& references);
/// Gives `loosen` to the references that are there.
void add_glsl_bounds(References& references);

// Bounds in words.
constexpr const char* exact = "exact";
constexpr const char* one_rounding = "1 ULP; exact if the result is a float";
constexpr const char* a_sum = "a sum";

/// `int32` arithmetic wraps.
inline double wrapped(std::int64_t value) { return static_cast<std::int32_t>(value); }

/// An attribute as the engines see it.
double as_float32(double attribute);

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
Allowed logsumexp(const std::vector<double>& values);
Allowed activated(const Allowed& x, Activation activation, double alpha_or_slope);

}  // namespace lockstep::fuzz
