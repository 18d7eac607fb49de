#pragma once

#include <string>
#include <string_view>

namespace lockstep::gl {

/// GLSL in which each division, remainder, and sum with a product calls its function in
/// glsl/hostile/arithmetic.glsl. Overloading sorts floats from integers, so this needs no types.
/// Every line keeps its number, and what must be a constant expression stays one. The rounding of
/// `+` and `*` stays the driver's.
std::string with_hostile_operators(std::string_view glsl);

/// A fragment or compute shader with those operators, and with the layer's own built-in functions.
std::string hostile_shader(std::string_view source, bool is_compute);

}  // namespace lockstep::gl
