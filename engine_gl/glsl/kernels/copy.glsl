// The same tensor, in a texture of another size.

uvec4 block(Position at) { return x_texel(at.texel); }
