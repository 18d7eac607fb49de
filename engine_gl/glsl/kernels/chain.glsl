// Elementwise ops as one. The compiler writes `chain` before this.

out_vector block(Position at) { return chain(at); }
