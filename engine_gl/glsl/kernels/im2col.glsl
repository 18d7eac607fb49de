// The patches [N, OH, OW, KH * KW * C] of an image, with zeros for the border.

#include "lib/window.glsl"

uint element(Position at) {
  ivec4 term = unflatten(at.column, ivec4(1, u_taps, x_columns));
  ivec2 pixel = source_pixel(pixel_of(at), term.yz);
  if (!is_inside(pixel, u_image_size)) return 0u;
  return x_at(at.outer.z * u_image_size.x + pixel.x, pixel.y, term.w);
}

#include "lib/by_element.glsl"
