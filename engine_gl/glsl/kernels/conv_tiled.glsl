// Convolution as a tiled matmul whose left operand is read from the image, with no patch matrix.

#include "lib/line.glsl"
#include "lib/tile_product.glsl"

void tile(Position at) {
#define LOAD_LEFT(r, c) LEFT(i, r) = masked_left(block_under_tap(at, r, tap, channels, 0.0), terms);
#define LOAD_RIGHT(r, c) \
  RIGHT(i, c) =          \
      masked_right(w_texel(w_next + min((at.column >> 1) + c, blocks_in(w_columns) - 1)), terms);
#define LOAD(step, which_tap, ahead)                                                         \
  {                                                                                          \
    const int i = step;                                                                      \
    ivec2 tap = which_tap;                                                                   \
    bvec2 terms = terms_of(k, ahead, w_rows);                                                \
    int channels = fetched(k, ahead, w_rows);                                                \
    int w_next = w_locate(tap.x * u_taps.y + tap.y, 0, 0) + channels * blocks_in(w_columns); \
    FOR_EACH_ROW(LOAD_LEFT)                                                                  \
    FOR_EACH_COLUMN(LOAD_RIGHT)                                                              \
  }

  FOR_EACH_BLOCK(CLEAR)
#if STEPS_IN_TURN == 3
  // The three taps of a row lie on the same few texels, which are then fetched once.
#define LOAD_TAP(step, r, c) LOAD(step, ivec2(row, step), 0)
  for (int row = 0; row < u_taps.x; ++row) {
    for (int k = FIRST_STEP; k < blocks_in(w_rows); ++k) {
      FOR_EACH_STEP_IN_TURN(LOAD_TAP, 0, 0)
      multiply_turn();
    }
  }
#else
#define LOAD_CHANNELS(step, r, c) LOAD(step, numbered_tap, step)
  for (int number = 0; number < u_taps.x * u_taps.y; ++number) {
    ivec2 numbered_tap = ivec2(number / u_taps.y, number % u_taps.y);
    for (int k = FIRST_STEP; k < blocks_in(w_rows); k += STEPS_IN_TURN) {
      FOR_EACH_STEP_IN_TURN(LOAD_CHANNELS, 0, 0)
      multiply_turn();
    }
  }
#endif
  store_totals(at);
}
