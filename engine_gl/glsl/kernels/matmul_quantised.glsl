// a times transposed weights that are unpacked in registers. A step takes one word of each column.
// A tile of several blocks has only one pass.

#include "lib/codes.glsl"
#include "lib/fold.glsl"
#include "lib/tile.glsl"

// What two neighbouring places of the inner axis add. Beyond its end, that is nothing.
vec4 plus_terms(vec4 total, vec4 left, vec4 right, int k) {
  total = k < a_columns ? total + left.xxzz * right.xzxz : total;
  return k + 1 < a_columns ? total + left.yyww * right.ywyw : total;
}

void tile(Position at) {
  Codes codes[TILE_COLUMNS];
  vec4 lefts[TILE_ROWS];
  vec4 rights[TILE_COLUMNS];
  // Blocks beyond the edge repeat the last one.
#define LOAD_CODES(r, c) codes[c] = codes_at(min(at.column + 2 * c, out_columns - 1), i.w);
#define LOAD_LEFT(r, c) \
  lefts[r] = a_texel(a_locate(at.batch, min(at.row + 2 * r, a_rows - 1), min(k, a_columns - 1)));
#define LOAD_RIGHT(r, c) rights[c] = weights_of(codes[c], place);
#define ADD(r, c) TOTAL(r, c) = plus_terms(TOTAL(r, c), lefts[r], rights[c], k);
#define ADD_PAIR(first)                  \
  {                                      \
    int place = first;                   \
    int k = i.w * CODES_IN_WORD + place; \
    FOR_EACH_ROW(LOAD_LEFT)              \
    FOR_EACH_COLUMN(LOAD_RIGHT)          \
    FOR_EACH_BLOCK(ADD)                  \
  }

  FOR_EACH_BLOCK(CLEAR)
  totals[0] = resume(at, 0.0);
  FOR_EACH_STEP(i) {
    FOR_EACH_COLUMN(LOAD_CODES)
#ifdef FEW_REGISTERS
    // A compiler that could unroll this would fetch ahead into registers that are not there.
    for (int pair = int(u_zero); pair < CODES_IN_WORD; pair += 2) ADD_PAIR(pair)
#else
    // Written out, since an inner loop would count towards llvmpipe's limit.
    ADD_PAIR(0) ADD_PAIR(2)
#if BITS <= 4
    ADD_PAIR(4) ADD_PAIR(6)
#endif
#if BITS == 2
    ADD_PAIR(8) ADD_PAIR(10) ADD_PAIR(12) ADD_PAIR(14)
#endif
#endif
  }
  if (is_last_pass()) {
    store_totals(at);
  } else {
    store(at, totals[0]);
  }
}
