// The gradient of a filter [KH, KW, C, O], without temporaries. The loops are (N, OH, OW).

#include "lib/fold.glsl"
#include "lib/window.glsl"

vec4 block(Position at) {
  vec4 total = resume(at, 0.0);
  FOR_EACH_STEP(i) {
    ivec2 pixel = source_pixel(i.yz, at.outer.zw);
    if (is_inside(pixel, u_image_size)) {
      total += x_pair(i.x * u_image_size.x + pixel.x, pixel.y, at.row).xxyy *
               dy_pair(i.x * u_output_size.x + i.y, i.z, at.column);
    }
  }
  return total;
}
