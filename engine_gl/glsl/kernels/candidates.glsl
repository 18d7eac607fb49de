// Each element's coordinate along the axis if it is the extreme there, and otherwise the largest
// int. The least of them is the first extreme.

#include "lib/axis.glsl"
#include "math/compare.glsl"

ivec4 block(Position at) {
  x_vector values = x_texel(at.texel);
  x_vector extremes = extreme_broadcast(at);
  ivec4 coordinates =
      coordinate_of(at) + ivec4(0, 0, 1, 1) * u_inner_axis.x + ivec4(0, 1, 0, 1) * u_inner_axis.y;
  for (int lane = 0; lane < 4; ++lane) {
    if (!is_extreme(values[lane], extremes[lane])) coordinates[lane] = 0x7fffffff;
  }
  return coordinates;
}
