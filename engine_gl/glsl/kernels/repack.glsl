// A reshape in which elements change texel or lane.

uint element(Position at) { return x_flat(out_index(at)); }

#include "lib/by_element.glsl"
