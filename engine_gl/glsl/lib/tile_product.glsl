// The inner loop of a tiled product.

#include "lib/tile.glsl"

// Zero. Unless the tile is a CPU's, the compiler must not know that: it would unroll the loop, and
// fetch far ahead into registers that are not there.
#define FIRST_STEP (TILE_ROWS > 2 ? 0 : int(u_zero))

// Blocks of the two operands, for one block of the inner axis.
vec4 lefts[TILE_ROWS];
vec4 rights[TILE_COLUMNS];

#define ADD_FIRST_HALF(r, c) TOTAL(r, c) += lefts[r].xxzz * rights[c].xyxy;
#define ADD_SECOND_HALF(r, c) TOTAL(r, c) += lefts[r].yyww * rights[c].zwzw;

// The second half of the last block of an odd depth is padding.
void multiply_blocks(bool whole) {
  FOR_EACH_BLOCK(ADD_FIRST_HALF)
  if (whole) {
    FOR_EACH_BLOCK(ADD_SECOND_HALF)
  }
}
