// Convolves each channel on its own. The filter is [KH, KW, C], so a texel holds two taps.

#include "lib/line.glsl"
#include "lib/tile.glsl"

void tile(Position at) {
#define ADD_TAP(r, c) \
  TOTAL(r, c) += block_under_tap(at, r, ivec2(i, j), at.column >> 1, 0.0) * weights;

  FOR_EACH_BLOCK(CLEAR)
  for (int i = 0; i < u_taps.x; ++i) {
    for (int j = 0; j < u_taps.y; ++j) {
      vec4 weights = w_pair(i, j, at.column);
      FOR_EACH_ROW(ADD_TAP)
    }
  }
  store_totals(at);
}
