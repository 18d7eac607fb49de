// For the gradient of an image: each pixel gathers from the windows that cover it. Include this
// after lib/window.glsl, and after defining
//
//   vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner)
//
// for two channels. `line` is the output pixel's batch, and `inner` the third loop's counter. If
// COMPENSATES is defined, the sum is compensated.

#include "lib/compensated.glsl"
#include "lib/fold.glsl"

// Earlier taps would belong to windows after the last one.
ivec2 first_tap_onto(ivec2 pixel) {
  return first_tap_from(pixel - source_pixel(u_output_size - 1, ivec2(0)));
}

vec2 gathered(Position at, ivec2 pixel, ivec2 tap, int inner) {
  ivec2 origin = pixel + u_border - tap * u_dilations;
  ivec2 output_pixel = ivec2(uvec2(max(origin, 0)) / uvec2(u_strides));
  if (!is_inside(tap, u_taps) || output_pixel * u_strides != origin) return vec2(0.0);
  return share(at.outer.z * u_output_size.x + output_pixel.x, output_pixel, tap, at.column, inner);
}

vec4 block(Position at) {
  ivec2 left = pixel_of(at);
  ivec2 right = left + ivec2(0, 1);
  ivec2 left_start = first_tap_onto(left);
  ivec2 right_start = first_tap_onto(right);
  vec4 total = resume(at, 0.0);
  vec4 lost = vec4(0.0);
  FOR_EACH_STEP(i) {
    vec4 term = vec4(gathered(at, left, left_start + i.xy, i.z),
                     gathered(at, right, right_start + i.xy, i.z));
#ifdef COMPENSATES
    add_compensated(total, lost, term);
#else
    total += term;
#endif
  }
  return compensated(total, lost);
}
