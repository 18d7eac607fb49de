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

vec4 finish(vec4 total, Position at) {
  vec4 divisor = vec2(divisor_of(pixel_of(at), u_count_padding),
                      divisor_of(pixel_of(at) + ivec2(0, 1), u_count_padding))
                     .xxyy;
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
