// Folds each window by STEP, an expression of the total so far, the next value x, its tap, and the
// lane's value y of the input `extremes`. FINISH is one of the total and the window's divisor. The
// loops start at the first tap inside, so that a huge border costs nothing. If the STEP
// ADDS, the sum is compensated.

#include "lib/compensated.glsl"
#include "lib/fold.glsl"
#include "lib/window.glsl"
#include "math/compare.glsl"

uniform out_scalar u_identity;
uniform bool u_count_padding;

out_scalar combine(out_scalar total, float x, int tap, float y) { return STEP; }
out_scalar finish(out_scalar total, float divisor) { return FINISH; }

// Updates x and y, the two channels of one output pixel.
out_vector with_tap(out_vector total, Position at, ivec2 output_pixel, ivec2 tap, vec2 y) {
  ivec2 pixel = source_pixel(output_pixel, tap);
  if (!is_inside(tap, u_taps) || !is_inside(pixel, u_image_size)) return total;
  vec4 x = x_pair(at.outer.z * u_image_size.x + pixel.x, pixel.y, at.column);
  int position = tap.x * u_taps.y + tap.y;
  return out_vector(combine(total.x, x.x, position, y.x), combine(total.y, x.y, position, y.y),
                    total.zw);
}

out_vector block(Position at) {
  ivec2 left = pixel_of(at);
  ivec2 right = left + ivec2(0, 1);
  ivec2 left_start = first_tap_inside(left);
  ivec2 right_start = first_tap_inside(right);
  vec4 y = extremes_broadcast(at);

  out_vector total = resume(at, u_identity);
#if ADDS
  vec4 lost = vec4(0.0);
  FOR_EACH_STEP(i) {
    add_compensated(total, lost, vec4(with_tap(vec4(0.0), at, left, left_start + i.xy, y.xy).xy,
                                      with_tap(vec4(0.0), at, right, right_start + i.xy, y.zw).xy));
  }
  total = compensated(total, lost);
#else
  FOR_EACH_STEP(i) {
    total = with_tap(total, at, left, left_start + i.xy, y.xy);
    total = with_tap(total.zwxy, at, right, right_start + i.xy, y.zw).zwxy;
  }
#endif
  if (!is_last_pass()) return total;
  vec2 divisors = vec2(divisor_of(left, u_count_padding), divisor_of(right, u_count_padding));
  return out_vector(finish(total.x, divisors.x), finish(total.y, divisors.x),
                    finish(total.z, divisors.y), finish(total.w, divisors.y));
}
