// Each window gives its gradient to the tap that the input `positions` names.

#include "lib/window.glsl"

vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner) {
  ivec2 chosen = positions_pair(line, output_pixel.y, channel).xy;
  return mix(vec2(0.0), dy_pair(line, output_pixel.y, channel).xy,
             equal(chosen, ivec2(tap.x * u_taps.y + tap.y)));
}

#include "lib/window_gradient.glsl"
