// Each window spreads its gradient evenly. Where that is not over all its taps, the two rows of
// `counts` have those inside, for each output row and column: working them out in this loop would
// take more registers than a small GPU has.

#include "lib/window.glsl"

uniform bool u_has_counts;

vec2 share(int line, ivec2 output_pixel, ivec2 tap, int channel, int inner) {
  ivec2 taps = u_has_counts
                   ? ivec2(counts_at(0, 0, output_pixel.x), counts_at(0, 1, output_pixel.y))
                   : u_taps;
  return dy_pair(line, output_pixel.y, channel).xy / float(max(taps.x * taps.y, 1));
}

#include "lib/window_gradient.glsl"
