// One pass of Hillis and Steele's scan: adds u_taps elements that lie u_spacing apart.

#include "lib/axis.glsl"

uniform int u_length;
uniform int u_taps;
uniform int u_start;  // How far from each element its first tap lies.
uniform int u_spacing;

out_scalar element(Position at) {
  out_scalar total = out_scalar(0);
  for (int i = 0; i < u_taps; ++i) {
    int steps = u_start + i * u_spacing;
    int source = coordinate_of(at) + steps;
    if (source >= 0 && source < u_length) total += x_element(moved(at, steps));
  }
  return total;
}

#include "lib/by_element.glsl"
