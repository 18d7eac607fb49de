// EXPRESSION, lane by lane, of the inputs x and, if they are there, y and z.

#include "lib/functions.glsl"

// An op's attributes, for the expression.
uniform x_scalar u_first;
uniform x_scalar u_second;
uniform int u_choice;

// Whether every input has the output's shape. Then no coordinates are needed at all.
uniform bool u_aligned;

#ifdef y_vector
#define X (u_aligned ? x_texel(at.texel) : x_broadcast(at))
#define Y (u_aligned ? y_texel(at.texel) : y_broadcast(at))
#else
#define X x_texel(at.texel)
#define Y ivec4(0)
#define y_scalar int
#define y_vector ivec4
#endif

#ifdef z_vector
#define Z (u_aligned ? z_texel(at.texel) : z_broadcast(at))
#else
#define Z ivec4(0)
#define z_scalar int
#define z_vector ivec4
#endif

out_scalar apply(x_scalar x, y_scalar y, z_scalar z) { return EXPRESSION; }

out_vector block(Position at) {
  x_vector x = X;
  y_vector y = Y;
  z_vector z = Z;
  return out_vector(apply(x[0], y[0], z[0]), apply(x[1], y[1], z[1]), apply(x[2], y[2], z[2]),
                    apply(x[3], y[3], z[3]));
}
