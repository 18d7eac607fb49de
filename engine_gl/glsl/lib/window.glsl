// A window that slides over an image [N, H, W, C]. In a Position of such an image, outer.z is n,
// outer.w is h, the row is w and the column is c. Pairs here are (vertical, horizontal).

uniform ivec2 u_image_size;
uniform ivec2 u_output_size;
uniform ivec2 u_taps;
uniform ivec2 u_strides;
uniform ivec2 u_dilations;
uniform ivec2 u_border;  // Above, and to the left.

ivec2 pixel_of(Position at) { return ivec2(at.outer.w, at.row); }

// The pixel of the image under a tap of an output pixel. It may lie in the border.
ivec2 source_pixel(ivec2 output_pixel, ivec2 tap) {
  return output_pixel * u_strides + tap * u_dilations - u_border;
}

bool is_inside(ivec2 pixel, ivec2 size) {
  return all(greaterThanEqual(pixel, ivec2(0))) && all(lessThan(pixel, size));
}
