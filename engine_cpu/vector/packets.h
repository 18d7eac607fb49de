#pragma once

// Eigen's packets, and the few things that the routines need beside them.
//
// The linker keeps one copy of an inline function, and may pick the one with the widest
// instructions. So each build of this folder renames Eigen, has a namespace of its own, and calls
// nothing of the standard library that is not inlined. A test holds it to that.

#include <Eigen/Core>

#include <cstring>

#include "engine_cpu/vector/routines.h"

#define LOCKSTEP_INLINE inline __attribute__((always_inline))
#define LOCKSTEP_UNROLL _Pragma("GCC unroll 16")

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {

using Eigen::internal::pabs;
using Eigen::internal::pmadd;
using Eigen::internal::pmax;
using Eigen::internal::pmin;
using Eigen::internal::predux;
using Index = std::int64_t;

using Packet = Eigen::internal::packet_traits<float>::type;
constexpr Index lanes = Eigen::internal::packet_traits<float>::size;
constexpr float infinity = __builtin_inff();

LOCKSTEP_INLINE constexpr Index least(Index a, Index b) { return a < b ? a : b; }

LOCKSTEP_INLINE Packet all(float value) { return Eigen::internal::pset1<Packet>(value); }
LOCKSTEP_INLINE Packet load(const float* from) { return Eigen::internal::ploadu<Packet>(from); }
LOCKSTEP_INLINE void store(float* into, Packet x) { Eigen::internal::pstoreu(into, x); }

constexpr Index floats_in_line = 16;

/// The place may be beyond the array.
LOCKSTEP_INLINE void fetch_ahead(const float* x, Index distance) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(x) + distance * sizeof(float);
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// The first lanes of a packet, from 1 to all. Memory beyond them is not touched.
class Part {
 public:
#if defined(EIGEN_VECTORIZE_AVX512)
  explicit Part(Index count) : mask_((1U << count) - 1) {}

  Packet load(const float* from, float others = 0) const {
    return _mm512_mask_loadu_ps(all(others), mask_, from);
  }
  void store(float* into, Packet x) const { _mm512_mask_storeu_ps(into, mask_, x); }

 private:
  __mmask16 mask_;
#elif defined(EIGEN_VECTORIZE_AVX2)
  explicit Part(Index count)
      : is_whole_(count == lanes),
        mask_(_mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                                 _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))) {}

  Packet load(const float* from, float others = 0) const {
    const Packet some = _mm256_maskload_ps(from, mask_);
    return others == 0 ? some : _mm256_blendv_ps(all(others), some, _mm256_castsi256_ps(mask_));
  }
  // On AMD's processors, a masked store takes tens of cycles.
  void store(float* into, Packet x) const {
    is_whole_ ? _mm256_storeu_ps(into, x) : _mm256_maskstore_ps(into, mask_, x);
  }

 private:
  bool is_whole_;
  __m256i mask_;
#else
  explicit Part(Index count) : count_(count) {}

  Packet load(const float* from, float others = 0) const {
    if (count_ == lanes) return Eigen::internal::ploadu<Packet>(from);
    float some[lanes];
    for (Index i = 0; i < lanes; ++i) some[i] = i < count_ ? from[i] : others;
    return Eigen::internal::ploadu<Packet>(some);
  }
  void store(float* into, Packet x) const {
    if (count_ == lanes) return Eigen::internal::pstoreu(into, x);
    std::memcpy(into, &x, count_ * sizeof(float));
  }

 private:
  Index count_;
#endif
};

/// A whole packet, with the members of Part.
struct Whole {
  static Packet load(const float* from, float /*others*/ = 0) {
    return Eigen::internal::ploadu<Packet>(from);
  }
  static void store(float* into, Packet x) { Eigen::internal::pstoreu(into, x); }
};

/// Calls `visit(first, part)` for each packet of `count` floats.
LOCKSTEP_INLINE void for_each_packet(Index count, auto visit) {
  Index first = 0;
  for (; first + lanes <= count; first += lanes) visit(first, Whole());
  if (first < count) visit(first, Part(count - first));
}

// Eigen's `pmax` and `pmin` give their first operand when that is NaN. These give either.
LOCKSTEP_INLINE Packet larger(Packet a, Packet b) { return b != b ? b : pmax(a, b); }   // NOLINT
LOCKSTEP_INLINE Packet smaller(Packet a, Packet b) { return b != b ? b : pmin(a, b); }  // NOLINT

/// NaN goes through. The bounds are not NaN.
LOCKSTEP_INLINE Packet clamped(Packet x, Packet low, Packet high) {
  return pmin(pmax(x, low), high);
}

using Bits = std::uint32_t __attribute__((vector_size(sizeof(Packet))));

LOCKSTEP_INLINE Bits bits_of(Packet x) { return __builtin_bit_cast(Bits, x); }
LOCKSTEP_INLINE Packet floats_of(Bits x) { return __builtin_bit_cast(Packet, x); }

/// A packet's lanes in float64. GCC keeps a vector in memory if it is wider than a register.
struct Doubles {
  using Half = Eigen::internal::packet_traits<double>::type;
  using Narrow = float __attribute__((vector_size(sizeof(Packet) / 2)));

  LOCKSTEP_INLINE explicit Doubles(Packet x) {
    Narrow parts[2];
    std::memcpy(parts, &x, sizeof(x));
    for (int i = 0; i < 2; ++i) halves[i] = __builtin_convertvector(parts[i], Half);
  }
  LOCKSTEP_INLINE Packet rounded() const {
    const Narrow parts[2] = {__builtin_convertvector(halves[0], Narrow),
                             __builtin_convertvector(halves[1], Narrow)};
    return __builtin_bit_cast(Packet, parts);
  }

  Half halves[2];
};

/// The highest power's coefficient comes first.
LOCKSTEP_INLINE Packet polynomial(Packet x, float highest, auto... lower) {
  Packet sum = all(highest);
  ((sum = pmadd(sum, x, all(lower))), ...);
  return sum;
}

/// Adding this rounds a float to a whole number, which is then in its low bits.
constexpr float rounder = 0x1.8p23F;
constexpr float log2_of_e = 1.44269502F;

/// `x` times 2 to the power `whole`, which is from -252 to 254.
LOCKSTEP_INLINE Packet scaled(Packet x, Packet whole) {
#if defined(EIGEN_VECTORIZE_AVX512)
  return _mm512_scalef_ps(x, whole);
#else
  const auto power = [](Bits exponent) { return floats_of(exponent << 23); };
  // The low bits of this sum are the two exponents together, with their biases.
  const Bits both = bits_of(whole + (rounder + 254)) & 0x1ff;
  return x * power(both >> 1) * power(both - (both >> 1));
#endif
}

/// e^x / 2^whole, where that is near 1.
LOCKSTEP_INLINE Packet reduced_exponential(Packet x, Packet whole) {
  // The logarithm of 2 in two parts, the first with few enough bits for an exact product.
  const Packet rest = pmadd(whole, all(-0x1.7f7d1cp-20F), pmadd(whole, all(-0x1.62e4p-1F), x));
  return polynomial(rest, 0.0013814599F, 0.008368717F, 0.04166839F, 0.16666521F, 0.49999994F, 1.0F,
                    1.0F);
}

/// Within 2 ULP over the whole range. Eigen's own stops short of overflow, and takes twice as long.
LOCKSTEP_INLINE Packet exponential(Packet x) {
  x = clamped(x, all(-110), all(90));
  const Packet whole = pmadd(x, all(log2_of_e), all(rounder)) - rounder;
  return scaled(reduced_exponential(x, whole), whole);
}

/// 2^64 e^x, for x up to 0. That is never subnormal, so one factor scales it.
LOCKSTEP_INLINE Packet raised_exponential(Packet x) {
  constexpr float biased = rounder + 127 + 64;
  x = pmax(x, all(-110));
  const Packet exponent = pmadd(x, all(log2_of_e), all(biased));
  return reduced_exponential(x, exponent - biased) * floats_of(bits_of(exponent) << 23);
}

// Each file adds its own routines.
void add_elementwise(Routines& routines);
void add_products(Routines& routines);
void add_quantised(Routines& routines);
void add_sweeps(Routines& routines);
void add_rows(Routines& routines);

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
