// x, continued beyond its edges: every mode of pad, and tile.

uniform ivec4 u_outer_sizes;
uniform ivec4 u_outer_before;
uniform ivec2 u_inner_before;
uniform int u_mode;
uniform uint u_value;

// The values of the C++ enum PadMode, and one more.
const int CONSTANT = 0, REFLECT = 1, SYMMETRIC = 2, EDGE = 3, REPEAT = 4;

// Under CONSTANT, a coordinate outside stays outside.
ivec4 folded_in(ivec4 at, ivec4 sizes) {
  if (u_mode == CONSTANT) return at;
  if (u_mode == REPEAT) return ivec4(uvec4(at) % uvec4(sizes));
  ivec4 edge = clamp(at, ivec4(0), sizes - 1);
  ivec4 beyond = at - edge;
  if (u_mode == EDGE) return edge;
  return edge - beyond + (u_mode == SYMMETRIC ? sign(beyond) : ivec4(0));
}

bvec4 are_within(ivec4 at, ivec4 sizes) { return lessThan(uvec4(at), uvec4(sizes)); }

// The lanes share their outer coordinates, two rows and two columns, so each is folded only once.
uvec4 block(Position at) {
  ivec4 outer = folded_in(at.outer - u_outer_before, u_outer_sizes);
  if (!all(are_within(outer, u_outer_sizes))) return uvec4(u_value);
  int batch = x_batch(outer);

  ivec4 sizes = ivec2(x_rows, x_columns).xxyy;
  ivec4 inner =
      folded_in(ivec2(at.row, at.column).xxyy + ivec4(0, 1, 0, 1) - u_inner_before.xxyy, sizes);
  bvec4 within = are_within(inner, sizes);
#define LANE(row, column) \
  (within.row && within.column ? x_at(batch, inner.row, inner.column) : u_value)
  return uvec4(LANE(x, z), LANE(x, w), LANE(y, z), LANE(y, w));
}
