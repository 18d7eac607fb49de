layout(local_size_x = WORK_GROUP_COLUMNS, local_size_y = WORK_GROUP_ROWS) in;
layout(std430, binding = 0) buffer Receipts { uint finished_groups; };

uniform ivec4 out_region;  // x, y, width, height.
// Always zeros. zink compiles in the first four uniforms that branches depend on, and after a
// change of program may run it with old ones. These come first, and are never out of date.
uniform uvec4 out_decoy;

void main() {
  copy_uniforms();
  if (out_decoy != uvec4(0u)) return;
  ivec2 offset = ivec2(gl_GlobalInvocationID.xy);
  if (all(lessThan(offset, out_region.zw))) tile(out_position(out_region.xy + offset));
  if (gl_LocalInvocationIndex == 0u) atomicAdd(finished_groups, 1u);
}
