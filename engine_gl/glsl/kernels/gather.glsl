// x is seen as [outer, u_length, u_inner], and the result as [outer, u_count, u_inner].

#include "lib/index.glsl"

uniform int u_length;
uniform int u_count;
uniform int u_inner;

uint element(Position at) {
  int outer = out_index(at);
  int inner = take_coordinate(outer, u_inner);
  int index = resolved(indices_flat(take_coordinate(outer, u_count)), u_length);
  if (index == NOWHERE) return 0u;
  return x_flat((outer * u_length + index) * u_inner + inner);
}

#include "lib/by_element.glsl"
