// The number of the slice that each tuple of indices stands for.

#include "lib/index.glsl"

// The sizes that a tuple counts along: up to four, and up to two more.
uniform ivec4 u_extents;
uniform ivec2 u_more_extents;
uniform int u_tuples_per_batch;

int element(Position at) {
  int tuple = out_index(at);
  int address = tuple / u_tuples_per_batch;
  for (int i = 0; i < indices_columns; ++i) {
    int size = i < 4 ? u_extents[i & 3] : u_more_extents[i & 1];
    int index = resolved(indices_flat(tuple * indices_columns + i), size);
    if (index == NOWHERE) return NOWHERE;
    address = address * size + index;
  }
  return address;
}

#include "lib/by_element.glsl"
