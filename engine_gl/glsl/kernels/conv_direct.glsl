// Convolution without temporaries, for any groups. The loops are (KH, KW, C / groups). A block is
// two neighbouring pixels by two output channels, which may belong to different groups.

#include "lib/epilogue.glsl"
#include "lib/fold.glsl"
#include "lib/window.glsl"

uniform int u_group_outputs;

// What one tap adds to two channels of one output pixel.
vec2 tap_terms(int image, ivec2 output_pixel, ivec2 tap, ivec2 channels, vec2 weights) {
  ivec2 pixel = source_pixel(output_pixel, tap);
  if (!is_inside(pixel, u_image_size)) return vec2(0.0);
  int line = image * u_image_size.x + pixel.x;
  return weights * vec2(x_at(line, pixel.y, channels.x), x_at(line, pixel.y, channels.y));
}

vec4 block(Position at) {
  ivec2 outputs = min(at.column + ivec2(0, 1), out_columns - 1);
  ivec2 first_channels = outputs / u_group_outputs * w_rows;
  ivec2 pixel = pixel_of(at);

  vec4 total = resume(at, 0.0);
  FOR_EACH_STEP(i) {
    vec4 weight_block = w_texel(w_locate(i.x * u_taps.y + i.y, i.z, at.column));
    vec2 weights = (i.z & 1) == 0 ? weight_block.xy : weight_block.zw;
    total.xy += tap_terms(at.outer.z, pixel, i.xy, first_channels + i.z, weights);
    total.zw += tap_terms(at.outer.z, pixel + ivec2(0, 1), i.xy, first_channels + i.z, weights);
  }
  return is_last_pass() ? epilogue(total, at) : total;
}
