// Convolution as a tiled matmul whose left operand is read from the image, with no patch matrix.

#include "lib/line.glsl"
#include "lib/tile_product.glsl"

void tile(Position at) {
#define LOAD_LEFT(r, c) lefts[r] = block_under_tap(at, r, tap, channels, 0.0);
#define LOAD_RIGHT(r, c) \
  rights[c] = w_texel(w_next + min((at.column >> 1) + c, blocks_in(w_columns) - 1));
#define MULTIPLY(i)                                                                \
  {                                                                                \
    int channels = fetched(k + i, w_rows);                                         \
    int w_next = (number * blocks_in(w_rows) + channels) * blocks_in(w_columns);   \
    FOR_EACH_ROW(LOAD_LEFT)                                                        \
    FOR_EACH_COLUMN(LOAD_RIGHT)                                                    \
    multiply_blocks(k + i, w_rows);                                                \
  }

  FOR_EACH_BLOCK(CLEAR)
  for (int number = 0; number < u_taps.x * u_taps.y; ++number) {
    ivec2 tap = ivec2(number / u_taps.y, number % u_taps.y);
    for (int k = FIRST_STEP; k < blocks_in(w_rows); k += STEPS_IN_TURN) {
      FOR_EACH_STEP_IN_TURN(MULTIPLY)
    }
  }
  store_totals(at);
}
