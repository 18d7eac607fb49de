// Quantised weights, from the inputs words, scales and zeros.

#include "lib/pinned_block.glsl"

#define CODES_IN_WORD (32 / BITS)

uniform bool u_has_zeros;
uniform int u_block_words;

// One word of each of two neighbouring rows, with what it takes to make weights of its codes.
struct Codes {
  uvec2 words;
  vec2 scales;
  vec2 zeros;
};

#define IN_COLUMN(block, column) (((column) & 1) == 0 ? (block).xz : (block).yw)

Codes codes_at(int row, int word) {
  int block = int(uint(word) / uint(u_block_words));
  uvec4 words = words_bits(words_locate(0, row, word));
  vec4 scales = scales_texel(scales_locate(0, row, block));
  vec4 zeros = u_has_zeros ? zeros_texel(zeros_locate(0, row, block)) : vec4(1 << (BITS - 1));
  return Codes(IN_COLUMN(words, word), IN_COLUMN(scales, block), IN_COLUMN(zeros, block));
}

// The block of weights from an even place in those words on.
vec4 weights_of(Codes codes, int place) {
  uvec4 shifted = codes.words.xxyy >> uvec4(BITS * (place + ivec4(0, 1, 0, 1)));
  vec4 steps = vec4(ivec4(shifted) & ((1 << BITS) - 1)) - codes.zeros.xxyy;
  return pinned(pinned(steps) * codes.scales.xxyy);
}
