uniform uint u_value;

uvec4 block(Position at) { return uvec4(u_value); }
