// The row-major position of the element that each index stands for.

#include "lib/index.glsl"

// The strides of the tensor that is indexed, with 0 for the axis; and that axis's size and stride.
uniform ivec4 u_outer_strides;
uniform ivec2 u_inner_strides;
uniform ivec2 u_axis;

int element(Position at) {
  int index = resolved(indices_element(at), u_axis.x);
  if (index == NOWHERE) return NOWHERE;
  return idot(at.outer, u_outer_strides) + at.row * u_inner_strides.x +
         at.column * u_inner_strides.y + index * u_axis.y;
}

#include "lib/by_element.glsl"
