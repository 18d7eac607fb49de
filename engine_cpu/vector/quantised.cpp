// Quantising, and products of weights that stay packed in words. A word, like any integer here,
// travels as the bits of a float.

#include "engine_cpu/vector/blocks.h"
#include "engine_cpu/vector/tiles.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {
namespace {

using Integers = std::int32_t __attribute__((vector_size(sizeof(Packet))));

template <bool Dequantises>
void quantise(const Block& given) {
  const Block block = given;
  Grid grid;
  std::memcpy(&grid, block.operands[1].data, sizeof(grid));
  for_each_packet(block.count, [&](Index at, auto part) {
    const Packet x = part.load(operand_at<float>(block, 0, at));
    const Packet steps =
        clamped(Eigen::internal::print(x / grid.scale) + grid.zero, all(grid.low), all(grid.high));
    const auto codes = __builtin_bit_cast(
        Bits, __builtin_convertvector(steps == steps ? steps : all(0), Integers));  // NOLINT
    const auto centred =
        __builtin_bit_cast(Integers, codes - static_cast<std::uint32_t>(grid.zero_back));
    part.store(static_cast<float*>(block.result) + at,
               Dequantises ? __builtin_convertvector(centred, Packet) * grid.scale_back
                           : floats_of(codes));
  });
}

LOCKSTEP_INLINE Packet dequantised(Bits words, std::uint32_t mask, Packet zero, Packet scale) {
  return (__builtin_convertvector(__builtin_bit_cast(Integers, words & mask), Packet) - zero) *
         scale;
}

void dequantise(const Codes& given, Index rows, Index length, float* into) {
  const Codes codes = given;
  const Index in_word = 32 / codes.bits;
  const std::uint32_t mask = (1U << codes.bits) - 1;
  for (Index row = 0; row < rows; ++row, into += length) {
    const auto* words = reinterpret_cast<const std::uint32_t*>(codes.words) + row * codes.word_step;
    for (Index first = 0, at = row * codes.blocks; first < length; first += codes.block, ++at) {
      const float zero = codes.zeros != nullptr ? codes.zeros[at] : codes.middle;
      const float scale = codes.scales[at];
      for (Index k = first, end = least(first + codes.block, length); k < end;) {
        std::uint32_t word = *words++;
        for (const Index stop = least(k + in_word, end); k < stop; ++k, word >>= codes.bits)
          into[k] = (static_cast<float>(word & mask) - zero) * scale;
      }
    }
  }
}

/// The codes of one panel, with a column for each row that they had.
struct Panel : Codes {
  /// Those of the next panel, where they are stored. They are fetched while this one is multiplied.
  const float* next_words;
  const float* next_scales;
};

/// Floats times codes, which become floats in registers. Each column of the panel is a lane.
struct CodeTerms : FloatSums {
  static constexpr int most_sums = 4 * tile_packets;

  template <int Rows, int Packets>
  static LOCKSTEP_INLINE void add(Packet (&sums)[Rows][Packets], const Product& tile) {
    const auto codes = static_cast<const Panel&>(*tile.codes);
    const std::uint32_t mask = (1U << codes.bits) - 1;
    const float* words = codes.words;
    const float* a = tile.a.data;
    const Index in_word = 32 / codes.bits;
    for (Index first = 0, at = 0; first < tile.k; first += codes.block, at += panel_width) {
      LOCKSTEP_UNROLL for (Index line = 0; line < panel_width; line += floats_in_line) {
        fetch_ahead(codes.next_scales, at + line);
      }
      for (Index left = least(codes.block, tile.k - first); left > 0;
           left -= in_word, words += panel_width) {
        LOCKSTEP_UNROLL for (Index line = 0; line < panel_width; line += floats_in_line) {
          fetch_ahead(codes.next_words, words - codes.words + line);
        }
        Bits rest[Packets];
        LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) rest[j] =
            bits_of(load(words + j * lanes));
        for (Index term = least(in_word, left); term > 0; --term, ++a) {
          LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
            const Packet weights = dequantised(rest[j], mask, load(codes.zeros + at + j * lanes),
                                               load(codes.scales + at + j * lanes));
            rest[j] >>= Bits{} + static_cast<std::uint32_t>(codes.bits);
            LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
              sums[i][j] = pmadd(all(a[i * tile.a.row_step]), weights, sums[i][j]);
            }
          }
        }
      }
    }
  }
};

/// The codes stay as a model's file has them, and each panel is turned as it is needed. That takes
/// a tenth of the time, and saves a second copy of the weights.
void multiply_codes(const Product& whole, float* room) {
  const Codes& stored = *whole.codes;
  float* const scales = room + stored.word_step * panel_width;
  float* const zeros = scales + stored.blocks * panel_width;
  Panel turned{stored};
  turned.words = room;
  turned.scales = scales;
  turned.zeros = zeros;
  for (Index at = 0; at < stored.blocks * panel_width; at += lanes)
    store(zeros + at, all(stored.middle));
  for_each_panel(whole, [&](Product& panel, Index first) {
    const auto turn = [&](const float* from, Index length, float* into) {
      // Whatever lay in a spare lane might be subnormal, and slow.
      for (Index i = 0; i < length && panel.n % lanes != 0; ++i)
        store(into + i * panel_width + panel.n / lanes * lanes, all(0));
      routines().transpose({from + first * length, length, into, panel_width, panel.n, length});
    };
    turn(stored.words, stored.word_step, room);
    turn(stored.scales, stored.blocks, scales);
    if (stored.zeros != nullptr) turn(stored.zeros, stored.blocks, zeros);
    turned.next_words = stored.words + (first + panel.n) * stored.word_step;
    turned.next_scales = stored.scales + (first + panel.n) * stored.blocks;
    panel.codes = &turned;
    multiply_panel<CodeTerms>(panel);
  });
}

/// The last word of each row, of which `Used` bytes are the row's own.
template <int Used>
void narrow_ends(const std::int32_t* from, Index rows, Index length, std::uint32_t zero,
                 std::uint8_t* into) {
  for (Index row = 0; row < rows; ++row, from += length, into += length + 4 - Used) {
    std::uint32_t word = 0;
    LOCKSTEP_UNROLL for (int i = 0; i < 4; ++i) word |= (i < Used ? from[i] & 0xffU : zero)
                                                        << 8 * i;
    std::memcpy(into, &word, sizeof(word));
  }
}

void narrow(const std::int32_t* __restrict from, Index rows, Index length, std::uint8_t zero,
            std::uint8_t* __restrict into) {
  const Index used = length % 4;
  const Index whole = used == 0 ? rows * length : length - used;
  for (Index row = 0; row < (used == 0 ? 1 : rows) && whole > 0; ++row) {
    for (Index i = 0; i < whole; ++i)
      into[row * (whole + 4) + i] = static_cast<std::uint8_t>(from[row * length + i]);
  }
  if (used == 0) return;
  (used == 1   ? narrow_ends<1>
   : used == 2 ? narrow_ends<2>
               : narrow_ends<3>)(from + whole, rows, length, zero, into + whole);
}

/// Four unsigned bytes of `a` times four signed bytes of `b`. The zero point's share of each sum
/// comes off at the end.
template <class Kind, int Shift = 0>
struct ByteTerms {
  template <int Rows, int Packets>
  static LOCKSTEP_INLINE void add(Packet (&sums)[Rows][Packets], const Product& tile) {
    add_terms<Kind>(sums, tile);
  }
  static LOCKSTEP_INLINE Packet finished(Packet sum, Packet column_sums, const Finish& finish) {
    return floats_of(bits_of(sum) - bits_of(column_sums) * (finish.zero - Shift));
  }
};

/// Bytes are widened first. The instruction that multiplies them as they are saturates at 16 bits.
struct WidenedTerms : ByteTerms<WidenedTerms> {
  static constexpr int most_sums = 4 * tile_packets;

  using Words = std::uint16_t __attribute__((vector_size(sizeof(Packet))));
  using SignedWords = std::int16_t __attribute__((vector_size(sizeof(Packet))));

  /// The sums of neighbouring products.
  static LOCKSTEP_INLINE Bits paired(Words a, SignedWords b) {
#if defined(EIGEN_VECTORIZE_AVX512)
    return __builtin_bit_cast(
        Bits, _mm512_madd_epi16(__builtin_bit_cast(__m512i, a), __builtin_bit_cast(__m512i, b)));
#elif defined(EIGEN_VECTORIZE_AVX2)
    return __builtin_bit_cast(
        Bits, _mm256_madd_epi16(__builtin_bit_cast(__m256i, a), __builtin_bit_cast(__m256i, b)));
#elif defined(EIGEN_VECTORIZE_SSE2) && !defined(EIGEN_VECTORIZE_AVX)
    return __builtin_bit_cast(
        Bits, _mm_madd_epi16(__builtin_bit_cast(__m128i, a), __builtin_bit_cast(__m128i, b)));
#else
    // Each product alone fits 16 bits.
    const auto both = __builtin_bit_cast(Bits, a * __builtin_bit_cast(Words, b));
    return __builtin_bit_cast(Bits, (__builtin_bit_cast(Integers, both << 16) >> 16) +
                                        (__builtin_bit_cast(Integers, both) >> 16));
#endif
  }

  static LOCKSTEP_INLINE Packet plus(Packet sum, Packet a, Packet b) {
    const auto left = __builtin_bit_cast(Words, a);
    const auto right = __builtin_bit_cast(Words, b);
    return floats_of(bits_of(sum) +
                     paired(left & 0xff, __builtin_bit_cast(SignedWords, right << 8) >> 8) +
                     paired(left >> 8, __builtin_bit_cast(SignedWords, right) >> 8));
  }
};

// In assembly, so that the one instruction needs no further build of this folder.
#if defined(EIGEN_VECTORIZE_AVX2)
#define LOCKSTEP_HAS_DOTS

struct DotTerms : ByteTerms<DotTerms> {
  static constexpr int most_sums = 6 * tile_packets;

  static LOCKSTEP_INLINE Packet plus(Packet sum, Packet a, Packet b) {
#if defined(EIGEN_VECTORIZE_AVX512)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
    return sum;
  }
};

#elif defined(__aarch64__)
#define LOCKSTEP_HAS_DOTS

/// Arm's takes both as signed, so 128 comes off each byte of `a`, and off its zero point.
struct DotTerms : ByteTerms<DotTerms, 128> {
  static constexpr int most_sums = 6 * tile_packets;

  static LOCKSTEP_INLINE Packet plus(Packet sum, Packet a, Packet b) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum)
        : "w"(bits_of(a) ^ 0x80808080U), "w"(b));
    return sum;
  }
};

#endif

}  // namespace

void add_quantised(Routines& routines) {
  routines.quantise = quantise<false>;
  routines.requantise = quantise<true>;
  routines.dequantise = dequantise;
  routines.multiply_codes = multiply_codes;
  routines.narrow = narrow;
  routines.multiply_bytes = multiply<WidenedTerms>;
#ifdef LOCKSTEP_HAS_DOTS
  routines.multiply_bytes_by_dots = multiply<DotTerms>;
#endif
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
