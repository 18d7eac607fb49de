layout(TARGET_FORMAT, binding = 0) writeonly uniform highp uimage2D out_image;

void store(Position at, out_vector value) {
  ivec2 pixel = ivec2(at.texel & ((1 << out_width_shift) - 1), at.texel >> out_width_shift);
  imageStore(out_image, pixel, out_encode(value));
}
