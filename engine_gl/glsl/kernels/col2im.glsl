// Adds the patches [N, OH, OW, KH * KW * C] to the pixels that they cover.

#include "lib/window.glsl"

vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner) {
  ivec2 terms =
      (tap.x * u_taps.y + tap.y) * out_columns + min(channel + ivec2(0, 1), out_columns - 1);
  return vec2(patches_at(line, output_pixel.y, terms.x), patches_at(line, output_pixel.y, terms.y));
}

#include "lib/window_gradient.glsl"
