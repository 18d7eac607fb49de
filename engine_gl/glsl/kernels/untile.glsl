// Finishes a product whose tiles were drawn to four targets, each with one block of every tile.

#include "lib/epilogue.glsl"

vec4 block(Position at) {
  int tile = part0_locate(at.batch, (at.row >> 1) & ~1, (at.column >> 1) & ~1);
  vec4 total;
  if ((at.row & 2) == 0) {
    total = (at.column & 2) == 0 ? part0_texel(tile) : part1_texel(tile);
  } else {
    total = (at.column & 2) == 0 ? part2_texel(tile) : part3_texel(tile);
  }
  return epilogue(total, at);
}
