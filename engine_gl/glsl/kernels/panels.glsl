// The matrices of b, upright, and cut into panels of as many columns as the output has.

uniform int u_panels;
uniform bool u_is_transposed;

uvec4 block(Position at) {
  int batch = at.batch;
  int column = take_coordinate(batch, u_panels) * out_columns + at.column;
  // Beyond the edge, the last block repeats.
  return u_is_transposed ? b_texel(b_locate(batch, min(column, b_rows - 1), at.row)).xzyw
                         : b_texel(b_locate(batch, at.row, min(column, b_columns - 1)));
}
