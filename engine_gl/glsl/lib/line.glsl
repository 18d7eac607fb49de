// Reads a line of the image x for a tile, whose rows are neighbouring output pixels. Texels are
// named as a base and an offset that is constant once the window is baked, so that the compiler
// fetches each only once, however many taps and pixels lie on it.

#include "lib/window.glsl"

// Two channels of one pixel. That lies in a row, in a block of two pixels, and there on some side.
#ifdef IN_PLANES
// The image is [N, C, H, W], and the filter w has a row for each channel.
uint in_plane(int image, int row, int block, int side, int channel) {
  int plane = image * w_rows + min(channel, w_rows - 1);
  uvec4 texel = x_bits(x_locate(plane, row, 0) + clamp(block, 0, blocks_in(x_columns) - 1));
  uvec2 pair = (row & 1) == 0 ? texel.xy : texel.zw;
  return side == 0 ? pair.x : pair.y;
}

uvec2 channels_at(int image, int row, int block, int side, int channel_block) {
  return uvec2(in_plane(image, row, block, side, 2 * channel_block),
               in_plane(image, row, block, side, 2 * channel_block + 1));
}
#else
uvec2 channels_at(int image, int row, int block, int side, int channel_block) {
  int line = image * u_image_size.x + row;
  int pair = line * blocks_in(x_rows) + clamp(block, 0, blocks_in(x_rows) - 1);
  uvec4 texel = x_bits(pair * blocks_in(x_columns) + channel_block);
  return side == 0 ? texel.xy : texel.zw;
}
#endif

// Two channels under a tap of the tile's pixel number `pixel`, or else `outside`.
vec2 under_tap(Position at, int pixel, ivec2 tap, int channel_block, vec2 outside) {
  int row = source_pixel(pixel_of(at), tap).x;
  int offset = pixel * u_strides.y + tap.y * u_dilations.y - u_border.y;
  int block = (at.row >> 1) * u_strides.y + (offset >> 1);
  uvec2 bits =
      channels_at(at.outer.z, clamp(row, 0, u_image_size.x - 1), block, offset & 1, channel_block);
  bool inside = is_inside(ivec2(row, 2 * block + (offset & 1)), u_image_size);
  return !inside ? outside : x_decode(bits.xyxy).xy;
}

// The same for the two pixels of the tile's block `row`.
vec4 block_under_tap(Position at, int row, ivec2 tap, int channel_block, float outside) {
  return vec4(under_tap(at, 2 * row, tap, channel_block, vec2(outside)),
              under_tap(at, 2 * row + 1, tap, channel_block, vec2(outside)));
}
