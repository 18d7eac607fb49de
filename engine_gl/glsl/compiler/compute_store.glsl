layout(TARGET_FORMAT, binding = 0) writeonly uniform highp uimage2D out_image;

// A block of a tile may lie beyond the edge of the tensor.
void store(Position at, out_vector value) {
  ivec2 pixel = ivec2(at.texel & ((1 << out_width_shift) - 1), at.texel >> out_width_shift);
  bool inside = TILE_ROWS * TILE_COLUMNS == 1 || (at.row < out_rows && at.column < out_columns);
  if (inside) imageStore(out_image, pixel, out_encode(value));
}
