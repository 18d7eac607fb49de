// The gradient of a convolution's image, without temporaries. The third loop is over O.

#include "lib/window.glsl"

vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner) {
  vec4 weights = w_texel(w_locate(tap.x * u_taps.y + tap.y, channel, inner));
  return dy_at(line, output_pixel.y, inner) * ((inner & 1) == 0 ? weights.xz : weights.yw);
}

#include "lib/window_gradient.glsl"
