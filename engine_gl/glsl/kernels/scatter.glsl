// Each element looks its slice up among the sorted addresses, and takes in the last update there
// by COMBINE.

#include "math/compare.glsl"

uniform int u_choice;
uniform int u_width;
uniform int u_count;

out_scalar element(Position at) {
  int slice = out_index(at);
  int offset = take_coordinate(slice, u_width);
  int after = 0;
  for (int most = u_count; after < most;) {
    int middle = (after + most) >> 1;
    if (addresses_flat(middle) <= slice) {
      after = middle + 1;
    } else {
      most = middle;
    }
  }
  out_scalar x = base_element(at);
  if (after == 0 || addresses_flat(after - 1) != slice) return x;
  out_scalar y = updates_flat((after - 1) * u_width + offset);
  return COMBINE;
}

#include "lib/by_element.glsl"
