// Convolution as a tiled matmul whose left operand is read from the image, with no patch matrix.

#include "lib/line.glsl"
#include "lib/tile_product.glsl"

void tile(Position at) {
#define LOAD_LEFT(r, c) lefts[r] = block_under_tap(at, r, tap, channels, 0.0);
#define LOAD_RIGHT(r, c) \
  rights[c] = w_texel(w_next + min((at.column >> 1) + c, blocks_in(w_columns) - 1));
#define MULTIPLY(which_tap, block)                                                           \
  {                                                                                          \
    ivec2 tap = which_tap;                                                                   \
    int channels = fetched(block, w_rows);                                                   \
    int w_next = w_locate(tap.x * u_taps.y + tap.y, 0, 0) + channels * blocks_in(w_columns); \
    FOR_EACH_ROW(LOAD_LEFT)                                                                  \
    FOR_EACH_COLUMN(LOAD_RIGHT)                                                              \
    multiply_blocks(block, w_rows);                                                          \
  }

  FOR_EACH_BLOCK(CLEAR)
#ifdef THREE_TAPS
  // The three taps of a row lie on the same few texels, which are then fetched once.
  for (int row = 0; row < u_taps.x; ++row) {
    for (int k = FIRST_STEP; k < blocks_in(w_rows); ++k) {
      MULTIPLY(ivec2(row, 0), k)
      MULTIPLY(ivec2(row, 1), k)
      MULTIPLY(ivec2(row, 2), k)
    }
  }
#else
#define MULTIPLY_STEP(i) MULTIPLY(numbered_tap, k + i)
  for (int number = 0; number < u_taps.x * u_taps.y; ++number) {
    ivec2 numbered_tap = ivec2(number / u_taps.y, number % u_taps.y);
    for (int k = FIRST_STEP; k < blocks_in(w_rows); k += STEPS_IN_TURN) {
      FOR_EACH_STEP_IN_TURN(MULTIPLY_STEP)
    }
  }
#endif
  store_totals(at);
}
