// Between the bits in a texture and the values in a kernel.

uvec4 decode_bits(uvec4 bits) { return bits; }
uvec4 encode_bits(uvec4 bits) { return bits; }
vec4 decode_float(uvec4 bits) { return uintBitsToFloat(bits); }
uvec4 encode_float(vec4 values) { return floatBitsToUint(values); }
ivec4 decode_int(uvec4 bits) { return ivec4(bits); }
uvec4 encode_int(ivec4 values) { return uvec4(values); }
bvec4 decode_bool(uvec4 bits) { return notEqual(bits, uvec4(0u)); }
uvec4 encode_bool(bvec4 values) { return uvec4(values); }

// Halves are converted by hand: drivers disagree on rounding, overflow and NaN.
float from_half(uint bits) {
  uint magnitude = bits & 0x7fffu;
  uint normal = (magnitude << 13) + (magnitude >= 0x7c00u ? 224u << 23 : 112u << 23);
  uint subnormal = floatBitsToUint(float(magnitude) * 5.9604644775390625e-8);  // 2^-24.
  return uintBitsToFloat((magnitude < 0x400u ? subnormal : normal) | (bits & 0x8000u) << 16);
}

uint to_half(float value) {
  uint bits = floatBitsToUint(value);
  uint magnitude = bits & 0x7fffffffu;
  uint rebiased = magnitude - (112u << 23);
  uint normal = min((rebiased + 0xfffu + (rebiased >> 13 & 1u)) >> 13, 0x7c00u);
  uint subnormal = uint(roundEven(uintBitsToFloat(min(magnitude, 113u << 23)) * 16777216.0));
  uint finite = magnitude < 113u << 23 ? subnormal : normal;
  return (magnitude > 0x7f800000u ? 0x7e00u : finite) | (bits >> 16 & 0x8000u);
}

vec4 decode_half(uvec4 bits) {
  return vec4(from_half(bits.x), from_half(bits.y), from_half(bits.z), from_half(bits.w));
}

uvec4 encode_half(vec4 values) {
  return uvec4(to_half(values.x), to_half(values.y), to_half(values.z), to_half(values.w));
}
