// One pass of a stable merge sort, on tensors seen as [outer, line, u_inner]. A line of `runs`
// holds positions in that of `keys`, in sorted runs. Each element finds its own source in a pair
// of them by bisection, as in Odeh and others' Merge Path.

uniform int u_inner;
uniform ivec3 u_lengths;  // Of a line of the keys, of the runs and of the result.
uniform ivec2 u_run;      // The length of a run, before and after. A line's last may be shorter.
uniform bool u_is_first;  // Then each key is a run, and `runs` is not read.

// `line` is the outer and the inner coordinate.
int position(ivec2 line, int i) {
  return u_is_first ? i : runs_flat((line.x * u_lengths.y + i) * u_inner + line.y);
}

int key(ivec2 line, int i) {
  return keys_flat((line.x * u_lengths.x + position(line, i)) * u_inner + line.y);
}

int element(Position at) {
  ivec2 line = ivec2(out_index(at), 0);
  line.y = take_coordinate(line.x, u_inner);
  int pair = take_coordinate(line.x, u_lengths.z);
  int rank = take_coordinate(pair, u_run.y);
  int left = 2 * pair * u_run.x;
  int right = min(left + u_run.x, u_lengths.y);
  int end = min(right + u_run.x, u_lengths.y);

  // How many of the `rank` before this one come from the left.
  int taken = max(rank - (end - right), 0);
  for (int most = min(rank, right - left); taken < most;) {
    int middle = (taken + most) >> 1;
    if (key(line, left + middle) <= key(line, right + rank - 1 - middle)) {
      taken = middle + 1;
    } else {
      most = middle;
    }
  }
  int from_left = left + taken;
  int from_right = right + rank - taken;
  if (from_left == right) return position(line, from_right);
  if (from_right == end) return position(line, from_left);
  return position(line, key(line, from_left) <= key(line, from_right) ? from_left : from_right);
}

#include "lib/by_element.glsl"
