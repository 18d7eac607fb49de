// Special values, by their bits. GLSL ES need not make or keep NaN, and compilers turn
// comparisons into min and max, which lose it.

uniform uint u_zero;

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NOT_A_NUMBER uintBitsToFloat(0x7fc00000u)

uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
bool is_nan(float x) { return magnitude_bits(x) > 0x7f800000u; }
bool is_inf(float x) { return magnitude_bits(x) == 0x7f800000u; }
bool is_finite(float x) { return magnitude_bits(x) < 0x7f800000u; }
// Denormals count as zero, whether or not the device flushes them.
bool is_zero(float x) { return magnitude_bits(x) < 0x00800000u; }
bool sign_bit(float x) { return floatBitsToInt(x) < 0; }

// Not by masking bits: LLVM 15 can fuse that with a following selection into an AVX-512 vpternlog
// with the wrong truth table.
float copy_sign(float magnitude, float from) {
  return sign_bit(from) ? -abs(magnitude) : abs(magnitude);
}

float keep_nan(float x, float result) { return is_nan(x) ? x : result; }

// x, hidden from the optimiser, which would otherwise regroup the arithmetic around it.
float pinned(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ u_zero); }
// The same in another way, so that the optimiser cannot tell it from any other value: it would make
// x - x zero, and x / x one.
float apart(float x) { return uintBitsToFloat(floatBitsToUint(x) | u_zero); }

// For n from -126 to 127.
float power_of_two(int n) { return intBitsToFloat((n + 127) << 23); }

// x * 2^n, for n from -252 to 254.
float times_power_of_two(float x, int n) {
  return pinned(x * power_of_two(n >> 1)) * power_of_two(n - (n >> 1));
}

// x with a denormal as zero, so that a device that keeps them cannot mix the two views.
float flushed(float x) {
  return is_zero(x) ? uintBitsToFloat(floatBitsToUint(x) & 0x80000000u) : x;
}

// GLSL promises a / b only for abs(b) from 2^-126 to 2^126, and GPUs multiply by 1 / b, which
// beyond that is zero or infinite. A plain / is for divisors that are known to lie within.
float divide(float a, float b) {
  float scale = magnitude_bits(b) > 0x7e800000u ? 0.25 : 1.0;
  return pinned(flushed(a) * scale) / pinned(flushed(b) * scale);
}

// The leading 12 bits of x. The product of two such numbers is exact.
float high_part(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// A normal x is mantissa_of(x) * 2^exponent_of(x), apart from its sign.
uint mantissa_of(float x) { return magnitude_bits(x) & 0x7fffffu | 0x800000u; }
int exponent_of(float x) { return int(magnitude_bits(x) >> 23) - 150; }
