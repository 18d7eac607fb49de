// The leaves of a tree of partial sums. The output is [batch, window, rows, columns]: each window
// of the inner axis gets invocations of its own, where the packed kernel would have too few.

#include "lib/product.glsl"

uniform ivec4 u_batch_sizes;
uniform int u_window;
uniform int u_depth_blocks;

vec4 block(Position at) {
  int first = at.outer.w * u_window;
  return product(unflatten(at.outer.z, u_batch_sizes), at.row, at.column, first,
                 min(first + u_window, u_depth_blocks));
}
