#define out_scalar $scalar
#define out_vector $vector
#define out_encode encode_$codec

uniform ivec3 out_layout;
uniform ivec4 out_outer;  // The sizes of the outer axes.
uniform ivec2 out_grid;   // Of the invocations: the shift for its width, and the last one.

#define out_rows out_layout.x
#define out_columns out_layout.y
#define out_width_shift out_layout.z

// The first block of an invocation's tile. What a kernel leaves unused of this costs nothing.
Position out_position(ivec2 pixel) {
  // Spare invocations at the end repeat the last one, so that no kernel fetches out of range.
  int number = min((pixel.y << out_grid.x) + pixel.x, out_grid.y);
  int batch = number;
  int column = TILE_COLUMNS *
               take_coordinate(batch, (blocks_in(out_columns) + TILE_COLUMNS - 1) / TILE_COLUMNS);
  int row = TILE_ROWS * take_coordinate(batch, (blocks_in(out_rows) + TILE_ROWS - 1) / TILE_ROWS);
  int texel = TILE_ROWS * TILE_COLUMNS == 1
                  ? number
                  : (batch * blocks_in(out_rows) + row) * blocks_in(out_columns) + column;
  return Position(texel, batch, unflatten(batch, out_outer), 2 * row, 2 * column);
}

// Another block of the tile.
Position beside(Position at, int down, int across) {
  return Position(at.texel + down * blocks_in(out_columns) + across, at.batch, at.outer,
                  at.row + 2 * down, at.column + 2 * across);
}

// A block of a tile may lie beyond the edge of the tensor.
bool is_in_output(Position at) {
  return TILE_ROWS * TILE_COLUMNS == 1 || (at.row < out_rows && at.column < out_columns);
}

// The row-major index of an element.
int out_index(Position at) { return (at.batch * out_rows + at.row) * out_columns + at.column; }
