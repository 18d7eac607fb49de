#pragma once

// IEEE half precision. engine_gl/glsl/compiler/codecs.glsl does the same on the device.

#include <bit>
#include <cmath>
#include <cstdint>

#include "common/tensor/rounding.h"

namespace lockstep {

/// Rounds to the nearest half, ties to even.
inline std::uint32_t to_half(float value) {
  constexpr Rounder rounded(ElementType::float16);
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::abs(rounded(value));
  if (!std::isfinite(magnitude)) return sign | (std::isnan(magnitude) ? 0x7e00 : 0x7c00);
  if (magnitude < 0x1p-14F) return sign | static_cast<std::uint32_t>(magnitude * 0x1p24F);
  return sign | (std::bit_cast<std::uint32_t>(magnitude) - (112U << 23)) >> 13;
}

inline float from_half(std::uint32_t bits) {
  const std::uint32_t magnitude = bits & 0x7fff;
  const std::uint32_t bias = magnitude >= 0x7c00 ? 224U << 23 : 112U << 23;
  const float value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                        : std::bit_cast<float>((magnitude << 13) + bias);
  return (bits & 0x8000) != 0 ? -value : value;
}

}  // namespace lockstep
