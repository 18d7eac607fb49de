// One axis of the output, chosen by a 1 among 0s.

uniform ivec4 u_outer_axis;
uniform ivec2 u_inner_axis;

int coordinate_of(Position at) {
  return idot(at.outer, u_outer_axis) + at.row * u_inner_axis.x + at.column * u_inner_axis.y;
}

// For NAME_element, which reads only the coordinates.
Position moved(Position at, int steps) {
  return Position(0, 0, at.outer + steps * u_outer_axis, at.row + steps * u_inner_axis.x,
                  at.column + steps * u_inner_axis.y);
}
