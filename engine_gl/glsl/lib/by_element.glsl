// For kernels that compute one element at a time: include this after defining
// `out_scalar element(Position at)`. Padding lanes repeat a neighbour, so `at` is always in range.

out_vector block(Position at) {
  Position right = at;
  right.column = min(at.column + 1, out_columns - 1);
  Position below = at;
  below.row = min(at.row + 1, out_rows - 1);
  Position across = below;
  across.column = right.column;
  return out_vector(element(at), element(right), element(below), element(across));
}
