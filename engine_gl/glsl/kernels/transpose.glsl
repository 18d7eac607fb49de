// Swaps the last two axes, which keeps the elements of each block together.

uvec4 block(Position at) { return x_texel(x_locate(at.batch, at.column, at.row)).xzyw; }
