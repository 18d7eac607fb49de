// Each row of the inputs down and across holds a source coordinate, and the bits of the weight of
// the one after it.

#include "math/float_bits.glsl"

uniform int u_height;

vec2 mixed(vec2 a, vec2 b, int weight) {
  vec2 difference = vec2(pinned(b.x - a.x), pinned(b.y - a.y));
  return weight == 0 ? a : a + difference * intBitsToFloat(weight);
}

vec2 along_line(int line, ivec2 from, int channel) {
  return mixed(x_pair(line, from.x, channel).xy, x_pair(line, from.x + sign(from.y), channel).xy,
               from.y);
}

vec2 resized(Position at, int column) {
  ivec2 vertical = down_pair(0, at.outer.w, 0).xy;
  ivec2 horizontal = across_pair(0, min(column, out_rows - 1), 0).xy;
  int line = at.outer.z * u_height + vertical.x;
  return mixed(along_line(line, horizontal, at.column),
               along_line(line + sign(vertical.y), horizontal, at.column), vertical.y);
}

vec4 block(Position at) { return vec4(resized(at, at.row), resized(at, at.row + 1)); }
