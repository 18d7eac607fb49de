// Without highp, llvmpipe really computes and samples in 16 bits.
precision highp float;
precision highp int;
precision highp usampler2D;

#include "compiler/codecs.glsl"

// A place in a tensor. Every shape is seen at rank 6, with 1s in front: four outer axes, then
// rows and columns. A texel holds the block (row, column), (row, column + 1), (row + 1, column),
// (row + 1, column + 1), for an even row and column.
struct Position {
  int texel;
  int batch;  // The outer coordinates as one index.
  ivec4 outer;
  int row;
  int column;
};

// What texelFetch gives, for a texel that is there.
#define sample_texel(from, at, level) \
  textureLod(from, (vec2(at) + 0.5) * (1.0 / vec2(textureSize(from, level))), float(level))

int blocks_in(int size) { return (size + 1) >> 1; }

int idot(ivec4 a, ivec4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

// Returns index % size, and leaves index / size behind.
int take_coordinate(inout int index, int size) {
  int whole = index;
  index = int(uint(index) / uint(size));  // By a constant, this needs no care for the sign.
  return whole - index * size;
}

ivec4 unflatten(int index, ivec4 sizes) {
  int w = take_coordinate(index, sizes.w);
  int z = take_coordinate(index, sizes.z);
  int y = take_coordinate(index, sizes.y);
  return ivec4(index, y, z, w);
}
