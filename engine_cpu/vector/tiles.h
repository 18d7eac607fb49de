#pragma once

// What all products share: a tile of sums in registers, and the cutting of a product into tiles.
//
// A kind of product is a struct of terms. It has `most_sums`, the packets of sums that leave it
// enough registers; `add`, which adds all the terms to a tile; and `finished`.

#include <utility>

#include "engine_cpu/vector/packets.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {

#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
constexpr int tile_packets = 4;
#else
constexpr int tile_packets = 2;
#endif
constexpr Index panel_width = tile_packets * lanes;
/// With more, the addresses of the rows would leave the registers.
constexpr int tallest_tile = 8;

LOCKSTEP_INLINE Index in_whole_packets(Index count) { return (count + lanes - 1) / lanes * lanes; }

/// For terms that are `Terms::plus(sum, a, b)`, of an element of `a` and a packet of `b`.
template <class Terms, int Rows, int Packets>
LOCKSTEP_INLINE void add_terms(Packet (&sums)[Rows][Packets], const Product& tile) {
  const float* rows[Rows];
  LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
    rows[i] = tile.a.data + i * tile.a.row_step;
    // Each keeps a register. The compiler would work it out from the one before, for every term.
    asm("" : "+r"(rows[i]));
  }
  const auto add = [&](Index place, const float* b) __attribute__((always_inline)) {
    Packet row[Packets];
    LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) row[j] = load(b + j * lanes);
    LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
      const Packet factor = all(rows[i][place]);
      LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
        sums[i][j] = Terms::plus(sums[i][j], factor, row[j]);
      }
    }
  };
  const float* b = tile.b;
  if (tile.places != nullptr) {
    for (Index term = 0; term < tile.k; ++term, b += tile.b_step) add(tile.places[term], b);
    return;
  }
#pragma GCC unroll 2
  for (Index term = 0; term < tile.k; ++term, b += tile.b_step) add(term * tile.a.column_step, b);
}

/// How sums of floats end.
struct FloatSums {
  static LOCKSTEP_INLINE Packet finished(Packet sum, Packet bias, const Finish& finish) {
    return clamped(sum + bias, all(finish.low), all(finish.high));
  }
};

/// Computes the next `count` tiles of one panel.
template <class Terms, int Rows, int Packets>
__attribute__((noinline)) void multiply_tiles(Product& left, Index count) {
  const Part last(left.n - (Packets - 1) * lanes);
  const auto load_column = [&](const float* row, int packet) {
    return packet + 1 < Packets ? load(row + packet * lanes) : last.load(row + packet * lanes);
  };
  for (; count > 0; --count, left.a.data += Rows * left.a.row_step, left.c += Rows * left.c_step) {
    Packet sums[Rows][Packets];
    LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
      LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
        sums[i][j] = left.resumes ? load_column(left.c + i * left.c_step, j) : all(0);
      }
    }
    Terms::add(sums, left);
    LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
      const Packet bias = left.finish.bias != nullptr ? load_column(left.finish.bias, j) : all(0);
      LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
        sums[i][j] = Terms::finished(sums[i][j], bias, left.finish);
      }
    }
    // A store may alias the product's own members, so they are read before the first.
    float* c = left.c;
    const Index c_step = left.c_step;
    LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i, c += c_step) {
      LOCKSTEP_UNROLL for (int j = 0; j + 1 < Packets; ++j) store(c + j * lanes, sums[i][j]);
      last.store(c + (Packets - 1) * lanes, sums[i][Packets - 1]);
    }
  }
}

/// The tiles are as even as can be, since a low one has too few sums to hide their latency.
template <class Terms, int Packets = tile_packets>
void multiply_panel(Product panel) {
  if constexpr (Packets > 1) {
    if (panel.n <= (Packets - 1) * lanes) return multiply_panel<Terms, Packets - 1>(panel);
  }
  constexpr int most_rows = least(Terms::most_sums / Packets, tallest_tile);
  const auto multiply = [&]<int... Lower>(Index rows, Index count,
                                          std::integer_sequence<int, Lower...>) {
    ((rows == Lower + 1 ? multiply_tiles<Terms, Lower + 1, Packets>(panel, count) : void()), ...);
  };
  constexpr auto heights = std::make_integer_sequence<int, most_rows>();
  const Index tiles = (panel.m + most_rows - 1) / most_rows;
  if (tiles == 0) return;
  const Index taller = panel.m % tiles;
  if (taller > 0) multiply(panel.m / tiles + 1, taller, heights);
  multiply(panel.m / tiles, tiles - taller, heights);
}

/// Calls `visit(panel, first)` with each panel's part of the product, and its first column.
LOCKSTEP_INLINE void for_each_panel(const Product& whole, auto visit) {
  Product panel = whole;
  for (Index first = 0; first < whole.n; first += panel_width) {
    panel.n = least(panel_width, whole.n - first);
    panel.c = whole.c + first;
    if (whole.finish.bias != nullptr) panel.finish.bias = whole.finish.bias + first;
    visit(panel, first);
  }
}

template <class Terms>
void multiply(const Product& whole) {
  for_each_panel(whole, [&](Product& panel, Index first) {
    panel.b = whole.b + (whole.b_step == 0 ? first * whole.k : first);
    if (whole.b_step == 0) panel.b_step = in_whole_packets(panel.n);
    multiply_panel<Terms>(panel);
  });
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
