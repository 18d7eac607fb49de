// x, continued beyond its edges: every mode of pad, and tile.

uniform ivec4 u_outer_sizes;
uniform ivec4 u_outer_before;
uniform ivec2 u_inner_before;
uniform int u_mode;
uniform uint u_value;

// The values of the C++ enum PadMode, and one more.
const int CONSTANT = 0, REFLECT = 1, SYMMETRIC = 2, EDGE = 3, REPEAT = 4;

// Under CONSTANT, a coordinate outside stays outside.
ivec3 folded_in(ivec3 at, ivec3 sizes) {
  if (u_mode == CONSTANT) return at;
  if (u_mode == REPEAT) return at % sizes;
  ivec3 edge = clamp(at, ivec3(0), sizes - 1);
  ivec3 beyond = at - edge;
  if (u_mode == EDGE) return edge;
  return edge - beyond + (u_mode == SYMMETRIC ? sign(beyond) : ivec3(0));
}

bool is_within(ivec3 at, ivec3 sizes) { return at == clamp(at, ivec3(0), sizes - 1); }

uint element(Position at) {
  ivec3 back_sizes = ivec3(u_outer_sizes.w, x_rows, x_columns);
  ivec3 front = folded_in(at.outer.xyz - u_outer_before.xyz, u_outer_sizes.xyz);
  ivec3 back = folded_in(
      ivec3(at.outer.w - u_outer_before.w, ivec2(at.row, at.column) - u_inner_before), back_sizes);
  if (!is_within(front, u_outer_sizes.xyz) || !is_within(back, back_sizes)) return u_value;
  return x_at(x_batch(ivec4(front, back.x)), back.y, back.z);
}

#include "lib/by_element.glsl"
