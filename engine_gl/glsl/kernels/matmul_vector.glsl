// The leaves of a tree of partial sums. Each window of the inner axis gets invocations of its own,
// where the packed kernel would have too few.

#include "lib/inner_window.glsl"
#include "lib/product.glsl"

vec4 block(Position at) {
  Window window = window_of(at);
  return product(window.outer, at.row, at.column, window.first, window.end);
}
