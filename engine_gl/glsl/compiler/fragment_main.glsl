layout(location = 0) out uvec4 out_bits;

void main() { out_bits = out_encode(block(out_position(ivec2(gl_FragCoord.xy)))); }
