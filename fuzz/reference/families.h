#pragma once

#include <cmath>

#include <lockstep/options.h>

#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

void add_elementwise_references(References& references);
void add_reduction_references(References& references);
void add_product_references(References& references);
void add_movement_references(References& references);

/// `int32` arithmetic wraps.
inline double wrapped(std::int64_t value) { return static_cast<std::int32_t>(value); }

/// An attribute as the engines see it.
double as_float32(double attribute);

/// Within 16 ULP, and the 2 * abs(x) that GLSL grants an exponential.
Allowed exponential(const Allowed& x);
Allowed activated(const Allowed& x, Activation activation, double alpha_or_slope);

}  // namespace lockstep::fuzz
