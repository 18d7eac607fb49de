#pragma once

// IEEE half precision. engine_gl/glsl/compiler/codecs.glsl does the same on the device.

#include <bit>
#include <cmath>
#include <cstdint>

namespace lockstep {

/// Rounds to the nearest half, ties to even.
inline std::uint32_t to_half(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::abs(value);
  if (std::isnan(value)) return sign | 0x7e00;
  if (magnitude >= 65520) return sign | 0x7c00;
  if (magnitude < 0x1p-14F)
    return sign | static_cast<std::uint32_t>(std::rint(magnitude * 0x1p24F));
  const std::uint32_t rebiased = std::bit_cast<std::uint32_t>(magnitude) - (112U << 23);
  return sign | (rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13;
}

inline float from_half(std::uint32_t bits) {
  const std::uint32_t magnitude = bits & 0x7fff;
  const std::uint32_t bias = magnitude >= 0x7c00 ? 224U << 23 : 112U << 23;
  const float value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                        : std::bit_cast<float>((magnitude << 13) + bias);
  return (bits & 0x8000) != 0 ? -value : value;
}

}  // namespace lockstep
