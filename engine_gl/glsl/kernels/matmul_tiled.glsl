// Each invocation keeps a tile of the product in registers, so that a fetch feeds many sums.

#include "lib/inner_window.glsl"
#include "lib/tile_product.glsl"

uniform bvec2 u_transposed;
// In texels of b: to the next matrix, along the inner axis, across it, and to the next panel.
uniform ivec4 u_b_steps;
uniform int u_panel_shift;  // For its width in blocks.

vec4 upright(vec4 block, bool is_transposed) { return is_transposed ? block.xzyw : block; }

int across(int block) {
  int panel = block >> u_panel_shift;
  return panel * u_b_steps.w + (block - (panel << u_panel_shift)) * u_b_steps.z;
}

void tile(Position at) {
  int depth = u_transposed.x ? a_rows : a_columns;
  // From one block to the next: along the inner axis, and across it.
  ivec2 a_steps = u_transposed.x ? ivec2(blocks_in(a_columns), 1) : ivec2(1, blocks_in(a_columns));
#ifdef IN_WINDOWS
  Window window = window_of(at);
#else
  Window window = Window(at.outer, FIRST_STEP, blocks_in(depth));
#endif
  int a_first = a_locate(a_batch(window.outer), 0, 0);
  int b_first = b_batch(window.outer) * u_b_steps.x;
  // Blocks beyond the edge repeat the last one.
#define ROW(r) min((at.row >> 1) + r, blocks_in(out_rows) - 1)
#define COLUMN(c) min((at.column >> 1) + c, blocks_in(out_columns) - 1)
#define LOAD_LEFT(r, c) \
  LEFT(i, r) = masked_left(upright(a_texel(a_next + ROW(r) * a_steps.y), u_transposed.x), terms);
#define LOAD_RIGHT(r, c) \
  RIGHT(i, c) = masked_right(upright(b_texel(b_next + across(COLUMN(c))), u_transposed.y), terms);
#define LOAD(step, r, c)                                       \
  {                                                            \
    const int i = step;                                        \
    bvec2 terms = terms_of(k, i, depth);                       \
    int a_next = a_first + fetched(k, i, depth) * a_steps.x;   \
    int b_next = b_first + fetched(k, i, depth) * u_b_steps.y; \
    FOR_EACH_ROW(LOAD_LEFT)                                    \
    FOR_EACH_COLUMN(LOAD_RIGHT)                                \
  }

  FOR_EACH_BLOCK(CLEAR)
  for (int k = window.first; k < window.end; k += STEPS_IN_TURN) {
    FOR_EACH_STEP_IN_TURN(LOAD, 0, 0)
    multiply_turn();
  }
  store_totals(at);
}
