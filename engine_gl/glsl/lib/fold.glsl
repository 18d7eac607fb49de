// For kernels with a long loop. llvmpipe silently ends all loops after 65,535 steps in all, so a
// nest of up to three loops runs as one flat loop, in passes. The input `carry` is what the pass
// before left behind.

uniform ivec3 u_loop_sizes;
uniform ivec2 u_pass;  // The first step of this pass, and the one after its last.
uniform bool u_resumes;

bool is_last_pass() { return u_pass.y == u_loop_sizes.x * u_loop_sizes.y * u_loop_sizes.z; }

out_vector resume(Position at, out_scalar initial) {
  return u_resumes ? carry_texel(at.texel) : out_vector(initial);
}

// The three loop counters, and in w the flat step.
ivec4 first_step() {
  return ivec4(unflatten(u_pass.x, max(ivec4(1, u_loop_sizes), 1)).yzw, u_pass.x);
}

ivec4 next_step(ivec4 counters) {
  counters.zw += 1;
  if (counters.z == u_loop_sizes.z) counters.yz = ivec2(counters.y + 1, 0);
  if (counters.y == u_loop_sizes.y) counters.xy = ivec2(counters.x + 1, 0);
  return counters;
}

#define FOR_EACH_STEP(i) for (ivec4 i = first_step(); i.w < u_pass.y; i = next_step(i))
