// kernels/pool.glsl for a window of a few taps, where sharing fetches beats skipping the border.

#include "lib/line.glsl"
#include "math/compare.glsl"

uniform float u_identity;
uniform bool u_count_padding;

float combine(float total, float x) { return STEP; }
vec4 combine(vec4 total, vec4 x) {
  return vec4(combine(total.x, x.x), combine(total.y, x.y), combine(total.z, x.z),
              combine(total.w, x.w));
}

// For so few taps, counting those inside is cheaper than the divisions of divisor_of.
vec4 divisors_of(Position at) {
  if (u_count_padding) return vec4(u_taps.x * u_taps.y);
  ivec2 first = source_pixel(pixel_of(at), ivec2(0));
  ivec3 place = first.xyy + ivec3(0, 0, u_strides.y);
  ivec3 inside = ivec3(0);  // Rows, and columns for each of the two pixels.
  for (int i = 0; i < max(u_taps.x, u_taps.y); ++i, place += u_dilations.xyy) {
    inside += ivec3(lessThan(ivec3(i), u_taps.xyy)) &
              ivec3(lessThan(uvec3(place), uvec3(u_image_size.xyy)));
  }
  return vec4(max(inside.x * inside.yyzz, 1));
}

vec4 finish(vec4 total, Position at) {
  vec4 divisor = divisors_of(at);
  return FINISH;
}

void tile(Position at) {
  vec4 totals[TILE_ROWS];
#define START(r, c) totals[r] = vec4(u_identity);
#define ADD_TAP(r, c) \
  totals[r] = combine(totals[r], block_under_tap(at, r, ivec2(i, j), at.column >> 1, u_identity));
#define STORE(r, c) \
  if (is_in_output(beside(at, r, c))) store(beside(at, r, c), finish(totals[r], beside(at, r, c)));

  FOR_EACH_ROW(START)
  for (int i = 0; i < u_taps.x; ++i) {
    for (int j = 0; j < u_taps.y; ++j) {
      FOR_EACH_ROW(ADD_TAP)
    }
  }
  FOR_EACH_ROW(STORE)
}
