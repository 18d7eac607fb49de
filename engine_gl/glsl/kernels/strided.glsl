// Any move in which the source's (batch, row, column) is an affine function of the output's
// coordinates: transposes, slices, reversals and broadcasts.

uniform ivec3 u_origin;
// For each output axis.
uniform ivec3 u_step0;
uniform ivec3 u_step1;
uniform ivec3 u_step2;
uniform ivec3 u_step3;
uniform ivec3 u_step4;
uniform ivec3 u_step5;

uint element(Position at) {
  ivec3 source = u_origin + at.outer.x * u_step0 + at.outer.y * u_step1 + at.outer.z * u_step2 +
                 at.outer.w * u_step3 + at.row * u_step4 + at.column * u_step5;
  return x_at(source.x, source.y, source.z);
}

#include "lib/by_element.glsl"
