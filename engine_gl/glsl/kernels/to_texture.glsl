// x, which is [height, width, channels] or else [height, width], as the colour of each pixel.

uniform bool u_has_channels;

layout(location = 0) out vec4 colour;

void main() {
  ivec2 pixel = ivec2(gl_FragCoord.xy);
  if (!u_has_channels) {
    colour = vec4(vec3(x_at(0, pixel.y, pixel.x)), 1.0);
    return;
  }
  vec2 first = x_pair(pixel.y, pixel.x, 0).xy;
  vec2 second = x_pair(pixel.y, pixel.x, x_columns > 2 ? 2 : 0).xy;
  colour = vec4(x_columns == 1 ? first.xxx : vec3(first, x_columns > 2 ? second.x : 0.0),
                x_columns > 3 ? second.y : 1.0);
}
