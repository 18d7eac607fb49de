// A long sum that keeps what its roundings lose, by Knuth's two-sum. GLSL ES leaves the rounding
// mode open, and this gains less under any mode but to nearest.

#include "lib/pinned_block.glsl"

void add_compensated(inout vec4 total, inout vec4 lost, vec4 term) {
  vec4 sum = pinned(total + term);
  vec4 kept = pinned(sum - total);
  lost += pinned(total - pinned(sum - kept)) + pinned(term - kept);
  total = sum;
}

// Beside an infinity, what was lost is NaN.
vec4 compensated(vec4 total, vec4 lost) {
  for (int lane = 0; lane < 4; ++lane) total[lane] += is_finite(lost[lane]) ? lost[lane] : 0.0;
  return total;
}
