// Comparisons with IEEE's rules for NaN, under the same names for every dtype.

#include "math/float_bits.glsl"

bool is_nan(int x) { return false; }

// An integer in the order of the floats, and the same for both zeros.
int order_of(float x) { return sign_bit(x) ? -int(magnitude_bits(x)) : int(magnitude_bits(x)); }
bool are_ordered(float x, float y) { return !is_nan(x) && !is_nan(y); }

bool is_equal(float x, float y) { return are_ordered(x, y) && order_of(x) == order_of(y); }
bool is_equal(int x, int y) { return x == y; }
bool is_equal(bool x, bool y) { return x == y; }
bool is_less(float x, float y) { return are_ordered(x, y) && order_of(x) < order_of(y); }
bool is_less(int x, int y) { return x < y; }

// Each gives one of its operands bit for bit, so that the extreme can be found again.
float minimum(float x, float y) { return is_nan(y) || is_less(y, x) ? y : x; }
float maximum(float x, float y) { return is_nan(y) || is_less(x, y) ? y : x; }
int minimum(int x, int y) { return min(x, y); }
int maximum(int x, int y) { return max(x, y); }

// An integer in the order of the values, with NaN above them all.
int sort_key(float x) { return is_nan(x) ? 0x7fffffff : order_of(x); }
int sort_key(int x) { return x; }
// The same from a float's bits, since a denormal need not survive being taken for a float.
int sort_key_of_bits(int bits) {
  int magnitude = bits & 0x7fffffff;
  return magnitude > 0x7f800000 ? 0x7fffffff : bits < 0 ? -magnitude : magnitude;
}

bool is_extreme(float x, float extreme) { return is_nan(x) || is_equal(x, extreme); }
bool is_extreme(int x, int extreme) { return x == extreme; }
