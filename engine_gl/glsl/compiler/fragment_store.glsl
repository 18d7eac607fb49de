layout(location = 0) out uvec4 out_bits;

void store(Position at, out_vector value) { out_bits = out_encode(value); }
