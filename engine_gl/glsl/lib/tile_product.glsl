// The inner loop of a tiled product.

#include "math/float_bits.glsl"
// After it: an include in a branch that is left out still counts as done.
#include "lib/tile.glsl"

// Zero. Unless the tile is a CPU's, the compiler must not know that: it would unroll the loop, and
// fetch far ahead into registers that are not there.
#define FIRST_STEP (TILE_ROWS > 2 ? 0 : int(u_zero))

// Blocks of the two operands, for one block of the inner axis.
vec4 lefts[TILE_ROWS];
vec4 rights[TILE_COLUMNS];

#define ADD_FIRST_HALF(r, c) TOTAL(r, c) += lefts[r].xxzz * rights[c].xyxy;
#define ADD_SECOND_HALF(r, c) TOTAL(r, c) += lefts[r].yyww * rights[c].zwzw;

#if STEPS_IN_TURN == 2
#define FOR_EACH_STEP_IN_TURN(MACRO) MACRO(0) MACRO(1)
#else
#define FOR_EACH_STEP_IN_TURN(MACRO) MACRO(0)
#endif

// Whether the last turn goes beyond the inner axis.
uniform bool u_is_ragged;

#define MASK_LEFT(r, c) lefts[r] = mix(vec4(0.0), lefts[r], is_term.xyxy);
#define MASK_RIGHT(r, c) rights[c] = mix(vec4(0.0), rights[c], is_term.xxyy);

// The block of the inner axis to fetch for step `k`.
int fetched(int k, int depth) { return u_is_ragged ? min(k, blocks_in(depth) - 1) : k; }

void multiply_blocks(int k, int depth) {
  bvec2 is_term = u_is_ragged ? lessThan(2 * k + ivec2(0, 1), ivec2(depth)) : bvec2(true);
  FOR_EACH_ROW(MASK_LEFT)
  FOR_EACH_COLUMN(MASK_RIGHT)
  FOR_EACH_BLOCK(ADD_FIRST_HALF)
  FOR_EACH_BLOCK(ADD_SECOND_HALF)
}
