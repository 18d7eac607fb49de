#include "math/exponential.glsl"

float relu(float x) { return keep_nan(x, max(x, 0.0)); }
float relu6(float x) { return keep_nan(x, clamp(x, 0.0, 6.0)); }

// A denormal that compares as zero must not come back as it was.
float prelu(float x, float slope) { return keep_nan(x, x < 0.0 ? slope * x : flushed(x)); }
float elu(float x, float alpha) {
  return keep_nan(x, x < 0.0 ? alpha * pinned(expm1(x)) : flushed(x));
}

float sigmoid(float x) {
  float small = precise_exp(-abs(x));
  return keep_nan(x, (x < 0.0 ? small : 1.0) / (1.0 + small));
}

float softplus(float x) { return keep_nan(x, max(x, 0.0) + log1p(precise_exp(-abs(x)))); }

float hard_swish(float x) {
  return keep_nan(x, x <= -3.0 ? 0.0 : x >= 3.0 ? x : pinned(x * pinned(x + 3.0)) / 6.0);
}
