// The element that broadcasts to a place in the output.
$scalar $name_value(Position at) {
  return $name_at($name_batch(at.outer), min(at.row, $name_rows - 1), min(at.column, $name_columns - 1));
}
