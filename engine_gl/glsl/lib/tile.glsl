// A tile of sums in registers, and what it takes to finish one. A kernel with a tile defines
// `tile(Position at)`, and is launched with `Launch::tiled`.

vec4 totals[TILE_ROWS * TILE_COLUMNS];

#define TOTAL(r, c) totals[r * TILE_COLUMNS + c]
#define CLEAR(r, c) TOTAL(r, c) = vec4(0.0);

#ifdef HAS_TARGETS

// kernels/untile.glsl has the epilogue.
void store_totals(Position at) {
  out_block0 = out_encode(totals[0]);
  out_block1 = out_encode(totals[1]);
  out_block2 = out_encode(totals[2]);
  out_block3 = out_encode(totals[3]);
}

#else

#include "lib/epilogue.glsl"

// A uniform, so that a loop over the blocks is unrolled only once the program is baked.
uniform int u_tile_blocks;

// A loop, so that the epilogue is compiled once. It reads a copy, to leave the totals in registers.
void store_totals(Position at) {
  vec4 results[TILE_ROWS * TILE_COLUMNS];
#define COPY(r, c) results[r * TILE_COLUMNS + c] = TOTAL(r, c);
  FOR_EACH_BLOCK(COPY)
  for (int i = 0; i < u_tile_blocks; ++i) {
    ivec2 block = ivec2(i / TILE_COLUMNS, i % TILE_COLUMNS);
    // Beyond the edge there is nothing to fetch. A branch would keep blocks from sharing fetches.
    ivec2 inside = min(block, (ivec2(out_rows - at.row, out_columns - at.column) - 1) >> 1);
    Position place = beside(at, inside.x, inside.y);
    vec4 result = epilogue(results[i], place);
    if (TILE_ROWS * TILE_COLUMNS == 1 || inside == block) store(place, result);
  }
}

#endif
