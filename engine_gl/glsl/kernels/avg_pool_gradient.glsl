// Each window spreads its gradient evenly.

#include "lib/window.glsl"

uniform bool u_count_padding;

vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner) {
  return dy_pair(line, output_pixel.y, channel).xy / divisor_of(output_pixel, u_count_padding);
}

#include "lib/window_gradient.glsl"
