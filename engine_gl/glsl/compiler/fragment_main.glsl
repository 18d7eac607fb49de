void main() { tile(out_position(ivec2(gl_FragCoord.xy))); }
