void main() {
  copy_uniforms();
#ifdef MAY_DISCARD
#undef discard  // A user's kernel has it as a macro.
  if (out_grid.y < 0) discard;
#endif
  tile(out_position(ivec2(gl_FragCoord.xy)));
}
