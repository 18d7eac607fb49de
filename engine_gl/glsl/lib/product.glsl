// One 2x2 block of the product of the inputs a and b.

uniform bvec2 u_transposed;

// The terms from blocks `first` up to `end` of the inner axis.
vec4 product(ivec4 outer, int row, int column, int first, int end) {
  int depth = u_transposed.x ? a_rows : a_columns;
  int a_step = u_transposed.x ? blocks_in(a_columns) : 1;
  int b_step = u_transposed.y ? 1 : blocks_in(b_columns);
  ivec2 a_start = u_transposed.x ? ivec2(2 * first, row) : ivec2(row, 2 * first);
  ivec2 b_start = u_transposed.y ? ivec2(column, 2 * first) : ivec2(2 * first, column);
  int a_next = a_locate(a_batch(outer), a_start.x, a_start.y);
  int b_next = b_locate(b_batch(outer), b_start.x, b_start.y);

  vec4 total = vec4(0.0);
  for (int k = first; k < end; ++k, a_next += a_step, b_next += b_step) {
    vec4 left = a_texel(a_next);
    vec4 right = b_texel(b_next);
    left = u_transposed.x ? left.xzyw : left;
    right = u_transposed.y ? right.xzyw : right;
    total += left.xxzz * right.xyxy;
    // The second half of the last block of an odd depth is padding.
    total = 2 * k + 1 < depth ? total + left.yyww * right.zwzw : total;
  }
  return total;
}
