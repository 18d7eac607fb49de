// The inner loop of a tiled product.

#include "math/float_bits.glsl"
// After it: an include in a branch that is left out still counts as done.
#include "lib/tile.glsl"

// Zero. Unless the tile is a CPU's, the compiler must not know that: it would unroll the loop, and
// fetch far ahead into registers that are not there.
#define FIRST_STEP (TILE_ROWS > 2 ? 0 : int(u_zero))

// A turn of the loop takes several steps, each of which is one block of the inner axis.
#if STEPS_IN_TURN == 3
#define FOR_EACH_STEP_IN_TURN(MACRO, r, c) MACRO(0, r, c) MACRO(1, r, c) MACRO(2, r, c)
#elif STEPS_IN_TURN == 2
#define FOR_EACH_STEP_IN_TURN(MACRO, r, c) MACRO(0, r, c) MACRO(1, r, c)
#else
#define FOR_EACH_STEP_IN_TURN(MACRO, r, c) MACRO(0, r, c)
#endif

// Blocks of the two operands, for each step.
vec4 lefts[STEPS_IN_TURN * TILE_ROWS];
vec4 rights[STEPS_IN_TURN * TILE_COLUMNS];

#define LEFT(step, r) lefts[step * TILE_ROWS + r]
#define RIGHT(step, c) rights[step * TILE_COLUMNS + c]

// The terms that the last turn has. Any further ones of a turn may lie beyond the inner axis.
uniform int u_last_terms;

// The block of the inner axis to fetch, for a step of the turn that starts at block `k`.
int fetched(int k, int step, int depth) {
  return 2 * step < u_last_terms ? k + step : min(k + step, blocks_in(depth) - 1);
}

// Which of the two terms of that step lie within the inner axis.
bvec2 terms_of(int k, int step, int depth) {
  int left = depth - 2 * (k + step);
  return bvec2(2 * step < u_last_terms || left > 0, 2 * step + 1 < u_last_terms || left > 1);
}

vec4 masked_left(vec4 block, bvec2 terms) { return mix(vec4(0.0), block, terms.xyxy); }
vec4 masked_right(vec4 block, bvec2 terms) { return mix(vec4(0.0), block, terms.xxyy); }

#define ADD_STEP(step, r, c)                               \
  TOTAL(r, c) += LEFT(step, r).xxzz * RIGHT(step, c).xyxy; \
  TOTAL(r, c) += LEFT(step, r).yyww * RIGHT(step, c).zwzw;
#define ADD_TURN(r, c) FOR_EACH_STEP_IN_TURN(ADD_STEP, r, c)

// Each sum takes all of its terms at once, so that a CPU loads and stores it only once.
void multiply_turn() { FOR_EACH_BLOCK(ADD_TURN) }
