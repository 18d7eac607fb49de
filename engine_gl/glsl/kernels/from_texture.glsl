// An application's texture, as [height, width, channels].

uniform highp sampler2D u_image;

// A block is two channels of two pixels.
vec4 block(Position at) {
  vec4 left = texelFetch(u_image, ivec2(at.row, at.batch), 0);
  vec4 right = texelFetch(u_image, ivec2(min(at.row + 1, out_rows - 1), at.batch), 0);
  return at.column == 0 ? vec4(left.xy, right.xy) : vec4(left.zw, right.zw);
}
