// One pass of a reduction by COMBINE, whose neutral value is u_identity. The texels of x are seen
// as [outer, length, inner], and each window of the middle axis becomes one texel, lane by lane.

#include "math/compare.glsl"

uniform out_scalar u_identity;
uniform int u_length;
uniform int u_inner;
uniform int u_window;
uniform bvec4 u_real_lanes;  // Of the last texel along the middle axis; the others are padding.
uniform bvec2 u_fold;        // Whether to combine the two rows, and the two columns, at the end.

out_scalar combine(out_scalar x, out_scalar y) { return COMBINE; }

out_vector block(Position at) {
  int outer = at.texel;
  int inner = take_coordinate(outer, u_inner);
  int windows = (u_length + u_window - 1) / u_window;
  int window = take_coordinate(outer, windows);
  // Along a long line, four neighbouring windows take turns, and so share cache lines.
  int braid = u_inner == 1 && windows > u_window ? 4 : 1;
  int leader = window & -braid;
  int strands = min(braid, windows - leader);
  int first = leader * u_window + window - leader;
  int end = min((leader + strands) * u_window, u_length);

  out_vector total = out_vector(u_identity);
  for (int i = first; i < end; i += strands) {
    out_vector next = x_texel((outer * u_length + i) * u_inner + inner);
    bvec4 real = i + 1 < u_length ? bvec4(true) : u_real_lanes;
    total.x = combine(total.x, next.x);
    total.y = real.y ? combine(total.y, next.y) : total.y;
    total.z = real.z ? combine(total.z, next.z) : total.z;
    total.w = real.w ? combine(total.w, next.w) : total.w;
  }
  if (u_fold.x) {
    total.x = combine(total.x, total.z);
    total.y = combine(total.y, total.w);
  }
  if (u_fold.y) {
    total.x = combine(total.x, total.y);
    total.z = combine(total.z, total.w);
  }
  return total;
}
