// An exact convolution of bytes, which are unpacked in registers. The loops are (KH, KW, C / 8).
// Channels beyond the last hold the zero point, so whatever they meet adds nothing.

#include "lib/fold.glsl"
#include "lib/window.glsl"

// A uniform, so that the chain is compiled once.
uniform int u_tile_blocks;

// With a chain there is only one pass.
#ifdef HAS_CHAIN
#define RESUMED(at) ivec4(0)
#define FINISHED(at, sums) chain(at, sums)
#else
#define RESUMED(at) resume(at, 0)
#define FINISHED(at, sums) sums
#endif

// Two words of one pixel. The border holds the zero point too.
ivec2 words_under(Position at, int pixel, ivec3 term, int zero) {
  // From the batch, since the result of a matmul has outer axes of its own.
  int image = at.batch;
  int line = take_coordinate(image, u_output_size.x);
  ivec2 source = source_pixel(ivec2(line, at.row + pixel), term.xy);
  ivec2 nearest = clamp(source, ivec2(0), u_image_size - 1);
  ivec2 words = x_pair(image * u_image_size.x + nearest.x, nearest.y, 2 * term.z).xy;
  return source == nearest ? words : ivec2(uint(zero) * 0x01010101u);
}

// What one byte of each word adds to a block.
ivec4 byte_terms(ivec4 left, ivec4 right, int zero, int shift) {
  ivec4 a = (left >> shift & 255) - zero;
  ivec4 b = right << (24 - shift) >> 24;
  return a.xxzz * b.xyxy + a.yyww * b.zwzw;
}

void tile(Position at) {
  int zero = zero_texel(0).x & 255;
  ivec4 totals[TILE_ROWS * TILE_COLUMNS];
  ivec4 lefts[TILE_ROWS];
  ivec4 rights[TILE_COLUMNS];
#define TOTAL(r, c) totals[r * TILE_COLUMNS + c]
#define RESUME(r, c) TOTAL(r, c) = RESUMED(is_in_output(beside(at, r, c)) ? beside(at, r, c) : at);
#define LOAD_LEFT(r, c) \
  lefts[r] = ivec4(words_under(at, 2 * r, i.xyz, zero), words_under(at, 2 * r + 1, i.xyz, zero));
#define LOAD_RIGHT(r, c) \
  rights[c] = w_texel(w_locate(i.x * u_taps.y + i.y, 2 * i.z, min(at.column + 2 * c, w_columns - 1)));
#define TERMS(r, c, shift) byte_terms(lefts[r], rights[c], zero, shift)
#define ADD(r, c) TOTAL(r, c) += TERMS(r, c, 0) + TERMS(r, c, 8) + TERMS(r, c, 16) + TERMS(r, c, 24);
#define COPY(r, c) results[r * TILE_COLUMNS + c] = TOTAL(r, c);

  FOR_EACH_BLOCK(RESUME)
  FOR_EACH_STEP(i) {
    FOR_EACH_ROW(LOAD_LEFT)
    FOR_EACH_COLUMN(LOAD_RIGHT)
    FOR_EACH_BLOCK(ADD)
  }
  // The loop reads a copy, to leave the totals in registers.
  ivec4 results[TILE_ROWS * TILE_COLUMNS];
  FOR_EACH_BLOCK(COPY)
  for (int i = 0; i < u_tile_blocks; ++i) {
    Position place = beside(at, i / TILE_COLUMNS, i % TILE_COLUMNS);
    if (is_in_output(place)) store(place, FINISHED(place, results[i]));
  }
}
