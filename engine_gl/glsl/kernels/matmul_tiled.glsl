// Each invocation keeps a tile of the product in registers, so that a fetch feeds many sums.

#include "lib/tile_product.glsl"

uniform bvec2 u_transposed;

vec4 upright(vec4 block, bool is_transposed) { return is_transposed ? block.xzyw : block; }

void tile(Position at) {
  int depth = u_transposed.x ? a_rows : a_columns;
  // From one block to the next: along the inner axis, and across it.
  ivec2 a_steps = u_transposed.x ? ivec2(blocks_in(a_columns), 1) : ivec2(1, blocks_in(a_columns));
  ivec2 b_steps = u_transposed.y ? ivec2(1, blocks_in(b_columns)) : ivec2(blocks_in(b_columns), 1);
  int a_next = a_locate(a_batch(at.outer), 0, 0);
  int b_next = b_locate(b_batch(at.outer), 0, 0);
  // Blocks beyond the edge repeat the last one.
#define ROW(r) min((at.row >> 1) + r, blocks_in(out_rows) - 1)
#define COLUMN(c) min((at.column >> 1) + c, blocks_in(out_columns) - 1)
#define LOAD_LEFT(r, c) lefts[r] = upright(a_texel(a_next + ROW(r) * a_steps.y), u_transposed.x);
#define LOAD_RIGHT(r, c) \
  rights[c] = upright(b_texel(b_next + COLUMN(c) * b_steps.y), u_transposed.y);

  FOR_EACH_BLOCK(CLEAR)
  for (int k = FIRST_STEP; k < blocks_in(depth); ++k, a_next += a_steps.x, b_next += b_steps.x) {
    FOR_EACH_ROW(LOAD_LEFT)
    FOR_EACH_COLUMN(LOAD_RIGHT)
    multiply_blocks((depth & 1) == 0 || k < depth >> 1);
  }
  store_totals(at);
}
