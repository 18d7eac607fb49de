// One pass of a scan by COMBINE over slices of updates, which starts afresh at each new address.

#include "math/compare.glsl"

uniform int u_choice;
uniform int u_width;
uniform int u_spacing;

out_scalar element(Position at) {
  int index = out_index(at);
  int entry = index / u_width;
  out_scalar y = updates_flat(index);
  if (entry < u_spacing || addresses_flat(entry - u_spacing) != addresses_flat(entry)) return y;
  out_scalar x = updates_flat(index - u_spacing * u_width);
  return COMBINE;
}

#include "lib/by_element.glsl"
