// a times transposed weights that are unpacked in registers. A step takes one word of each column.

#include "lib/codes.glsl"
#include "lib/epilogue.glsl"
#include "lib/fold.glsl"

// What two neighbouring places of the inner axis add. Beyond its end, that is nothing.
vec4 plus_terms(vec4 total, Position at, Codes codes, int word, int place) {
  int k = word * CODES_IN_WORD + place;
  vec4 left = a_texel(a_locate(at.batch, at.row, min(k, a_columns - 1)));
  vec4 right = weights_of(codes, place);
  total = k < a_columns ? total + left.xxzz * right.xzxz : total;
  return k + 1 < a_columns ? total + left.yyww * right.ywyw : total;
}

vec4 block(Position at) {
  vec4 total = resume(at, 0.0);
  FOR_EACH_STEP(i) {
    Codes codes = codes_at(at.column, i.w);
    // Written out, since an inner loop would count towards llvmpipe's limit.
#define ADD_FOUR(place) \
  total = plus_terms(plus_terms(total, at, codes, i.w, place), at, codes, i.w, place + 2);
    ADD_FOUR(0)
#if BITS <= 4
    ADD_FOUR(4)
#endif
#if BITS == 2
    ADD_FOUR(8)
    ADD_FOUR(12)
#endif
  }
  return is_last_pass() ? epilogue(total, at) : total;
}
