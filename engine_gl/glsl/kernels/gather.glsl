// x is seen as [outer, u_length, u_inner], and the result as [outer, u_count, u_inner].

#include "lib/index.glsl"

uniform int u_length;
uniform int u_count;
uniform int u_inner;

// A row-major index as three coordinates, given the sizes of the last two.
ivec3 split(int index, ivec2 sizes) {
  int last = take_coordinate(index, sizes.y);
  int middle = take_coordinate(index, sizes.x);
  return ivec3(index, middle, last);
}

// The next such coordinates, without dividing again.
ivec3 after(ivec3 at, ivec2 sizes) {
  if (++at.z == sizes.y) at.yz = ivec2(at.y + 1, 0);
  if (at.y == sizes.x) at.xy = ivec2(at.x + 1, 0);
  return at;
}

uint taken(ivec3 place, ivec3 entry) {
  int index = resolved(indices_at(entry.x, entry.y, entry.z), u_length);
  return index == NOWHERE ? 0u : x_flat((place.x * u_length + index) * u_inner + place.z);
}

// Two neighbours in a row of the result. Padding repeats the first.
uvec2 pair(Position at) {
  ivec3 place = split(out_index(at), ivec2(u_count, u_inner));
  ivec3 entry = split(place.y, indices_layout.xy);
  ivec3 next = at.column + 1 < out_columns ? after(place, ivec2(u_count, u_inner)) : place;
  ivec3 next_entry =
      next.y == place.y ? entry : next.y == 0 ? ivec3(0) : after(entry, indices_layout.xy);
  return uvec2(taken(place, entry), taken(next, next_entry));
}

uvec4 block(Position at) {
  Position below = at;
  below.row = min(at.row + 1, out_rows - 1);
  return uvec4(pair(at), pair(below));
}
