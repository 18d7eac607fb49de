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

// The first tap whose offset is at least `distance`, or u_taps if there is none.
ivec2 first_tap_from(ivec2 distance) {
  uvec2 spacing = uvec2(u_dilations);  // Without signs, a division takes fewer registers.
  return ivec2(min((uvec2(max(distance, 0)) + spacing - 1u) / spacing, uvec2(u_taps)));
}

ivec2 first_tap_inside(ivec2 output_pixel) {
  return first_tap_from(-source_pixel(output_pixel, ivec2(0)));
}

// What an average divides by. A window with no tap inside has a sum of 0, and so a mean of 0.
float divisor_of(ivec2 output_pixel, bool count_padding) {
  ivec2 end = first_tap_from(u_image_size - source_pixel(output_pixel, ivec2(0)));
  ivec2 taps = count_padding ? u_taps : end - first_tap_inside(output_pixel);
  return float(max(taps.x * taps.y, 1));
}
