#include "lib/codes.glsl"

vec4 block(Position at) {
  int word = at.column;
  int place = take_coordinate(word, CODES_IN_WORD);
  return weights_of(codes_at(at.row, word), place);
}
