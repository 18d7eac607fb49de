// Writes the blocks at the end of each column or row. The colour mask spares their real lanes.

uniform bool u_spare_row;
uniform uvec4 u_poison;

uvec4 block(Position at) {
  if (u_spare_row ? at.row + 1 < out_rows : at.column + 1 < out_columns) discard;
  return u_poison;
}
