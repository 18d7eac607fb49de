// All that the expression of an elementwise op may call.

#include "math/activations.glsl"
#include "math/compare.glsl"
#include "math/gaussian.glsl"
#include "math/hyperbolic.glsl"
#include "math/power.glsl"
#include "math/trigonometry.glsl"
