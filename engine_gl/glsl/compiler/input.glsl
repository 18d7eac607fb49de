#define $name_scalar $scalar
#define $name_vector $vector
#define $name_decode decode_$codec

uniform ivec3 $name_layout;
uniform ivec4 $name_strides;  // Of the outer axes, in batches; 0 where the size is 1.

#define $name_rows $name_layout.x
#define $name_columns $name_layout.y

uvec4 $name_bits(int texel) {
  int shift = $name_layout.z;
  return $name_fetch(ivec2(texel & ((1 << shift) - 1), texel >> shift));
}

// The texel that holds an element.
int $name_locate(int batch, int row, int column) {
  return (batch * blocks_in($name_rows) + (row >> 1)) * blocks_in($name_columns) + (column >> 1);
}

// The batch that outer coordinates broadcast from.
int $name_batch(ivec4 outer) { return idot(outer, $name_strides); }

// A whole block. Its padding lanes hold anything: mask them by selection, never by multiplying.
$vector $name_texel(int texel) { return decode_$codec($name_bits(texel)); }

$scalar $name_at(int batch, int row, int column) {
  uvec4 bits = $name_bits($name_locate(batch, row, column));
  uvec2 pair = (row & 1) == 0 ? bits.xy : bits.zw;
  return decode_$codec(uvec4((column & 1) == 0 ? pair.x : pair.y)).x;
}

// Two neighbours in a row, from an even column on.
$vector $name_pair(int batch, int row, int column) {
  uvec4 bits = $name_bits($name_locate(batch, row, column));
  return decode_$codec((row & 1) == 0 ? bits.xyxy : bits.zwzw);
}

$scalar $name_element(Position at) { return $name_at($name_batch(at.outer), at.row, at.column); }

// The element at a row-major index.
$scalar $name_flat(int index) {
  int column = take_coordinate(index, $name_columns);
  int row = take_coordinate(index, $name_rows);
  return $name_at(index, row, column);
}

// The block that broadcasts to a block of the output.
$vector $name_broadcast(Position at) {
  bool one_row = $name_rows == 1;
  bool one_column = $name_columns == 1;
  uvec4 bits = $name_bits(
      $name_locate($name_batch(at.outer), one_row ? 0 : at.row, one_column ? 0 : at.column));
  bits = one_row ? bits.xyxy : bits;
  return decode_$codec(one_column ? bits.xxzz : bits);
}
