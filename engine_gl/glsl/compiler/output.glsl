#define out_scalar $scalar
#define out_vector $vector
#define out_encode encode_$codec

uniform ivec4 out_layout;
uniform ivec4 out_outer;  // The sizes of the outer axes.

#define out_rows out_layout.x
#define out_columns out_layout.y
#define out_width_shift out_layout.z
#define out_last_texel out_layout.w

// What a kernel leaves unused of this costs nothing.
Position out_position(ivec2 pixel) {
  // Spare texels at the end repeat the last one, so that no kernel fetches out of range.
  int texel = min((pixel.y << out_width_shift) + pixel.x, out_last_texel);
  int batch = texel;
  int column = 2 * take_coordinate(batch, blocks_in(out_columns));
  int row = 2 * take_coordinate(batch, blocks_in(out_rows));
  return Position(texel, batch, unflatten(batch, out_outer), row, column);
}

// The row-major index of an element.
int out_index(Position at) { return (at.batch * out_rows + at.row) * out_columns + at.column; }
