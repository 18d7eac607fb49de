// The low bytes of x, with four channels in each word. The zero point fills the spare ones.

// The lower half of a word, for two pixels.
uvec2 pair_at(Position at, int channel) {
  uvec4 bytes = x_bits(x_locate(at.batch, at.row, min(channel, x_columns - 1)));
  uvec2 spare = zero_bits(0).xx;
  uvec2 first = channel < x_columns ? bytes.xz : spare;
  uvec2 second = channel + 1 < x_columns ? bytes.yw : spare;
  return (first & 255u) | (second & 255u) << 8;
}

uvec2 word_at(Position at, int channel) {
  return pair_at(at, channel) | pair_at(at, channel + 2) << 16;
}

ivec4 block(Position at) {
  return ivec4(word_at(at, 4 * at.column), word_at(at, 4 * at.column + 4)).xzyw;
}
