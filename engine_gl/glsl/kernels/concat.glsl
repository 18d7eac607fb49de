// Up to four operands, one after another along the axis.

#include "lib/axis.glsl"

uniform ivec4 u_starts;

uint element(Position at) {
  int coordinate = coordinate_of(at);
  if (coordinate < u_starts.y) return a_element(at);
  if (coordinate < u_starts.z) return b_element(moved(at, -u_starts.y));
  if (coordinate < u_starts.w) return c_element(moved(at, -u_starts.z));
  return d_element(moved(at, -u_starts.w));
}

#include "lib/by_element.glsl"
