// Each invocation computes one 2x2 block of the product.

#include "lib/epilogue.glsl"
#include "lib/fold.glsl"
#include "lib/product.glsl"

vec4 block(Position at) {
  vec4 total = resume(at, 0.0) + product(at.outer, at.row, at.column, u_pass.x, u_pass.y);
  return is_last_pass() ? epilogue(total, at) : total;
}
