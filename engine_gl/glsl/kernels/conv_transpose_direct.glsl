// The gradient of a convolution's image, without temporaries. The third loop is over the outputs
// of a group.

#include "lib/window.glsl"

uniform int u_group_outputs;

float grouped_term(int line, ivec2 output_pixel, int tap, int channel, int inner) {
  int group = min(channel, out_columns - 1);
  int member = take_coordinate(group, w_rows);
  int output_channel = group * u_group_outputs + inner;
  return dy_at(line, output_pixel.y, output_channel) * w_at(tap, member, output_channel);
}

vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner) {
  int flat_tap = tap.x * u_taps.y + tap.y;
  if (GROUPED) {
    return vec2(grouped_term(line, output_pixel, flat_tap, channel, inner),
                grouped_term(line, output_pixel, flat_tap, channel + 1, inner));
  }
  vec4 weights = w_texel(w_locate(flat_tap, channel, inner));
  return dy_at(line, output_pixel.y, inner) * ((inner & 1) == 0 ? weights.xz : weights.yw);
}

#include "lib/window_gradient.glsl"
