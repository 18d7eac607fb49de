// Eigen's GEMM packs both operands on every call. This one reads `a` where it lies, and takes a `b`
// that may have been packed once and for all.

#include "engine_cpu/vector/tiles.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {
namespace {

struct FloatTerms : FloatSums {
  /// With a row of `b` and an element of `a`, they just fill the registers.
  static constexpr int most_sums = 6 * tile_packets;

  static LOCKSTEP_INLINE Packet plus(Packet sum, Packet a, Packet b) { return pmadd(a, b, sum); }
  template <int Rows, int Packets>
  static LOCKSTEP_INLINE void add(Packet (&sums)[Rows][Packets], const Product& tile) {
    add_terms<FloatTerms>(sums, tile);
  }
};

void pack(const Matrix& b, Index k, Index n, float* panels) {
  // A few rows at a time across all panels, so that `b` is read as it lies.
  constexpr Index rows_together = 16;
  for (Index top = 0; top < k; top += rows_together) {
    const Index rows = least(rows_together, k - top);
    for (Index first = 0; first < n; first += panel_width) {
      const Index count = least(panel_width, n - first);
      const Index step = in_whole_packets(count);
      const float* from = b.data + top * b.row_step + first * b.column_step;
      float* into = panels + first * k + top * step;
      if (b.column_step != 1) {
        for (Index i = 0; i < rows; ++i) store(into + (i + 1) * step - lanes, all(0));
        routines().transpose({from, b.column_step, into, step, count, rows});
        continue;
      }
      for (Index i = 0; i < rows; ++i, from += b.row_step, into += step)
        for_each_packet(count, [&](Index j, auto part) { store(into + j, part.load(from + j)); });
    }
  }
}

template <int Rows>
LOCKSTEP_INLINE void dot_rows(const float* rows, const float* vector, Index length,
                              float* results) {
  Packet sums[Rows] = {};
  for_each_packet(length, [&](Index at, auto part) {
    const Packet factors = part.load(vector + at);
    LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
      sums[i] = pmadd(part.load(rows + i * length + at), factors, sums[i]);
    }
  });
  LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) results[i] = predux(sums[i]);
}

void dot(const float* rows, const float* vector, Index count, Index length, float* results) {
  Index i = 0;
  for (; i + 4 <= count; i += 4) dot_rows<4>(rows + i * length, vector, length, results + i);
  for (; i < count; ++i) dot_rows<1>(rows + i * length, vector, length, results + i);
}

}  // namespace

void add_products(Routines& routines) {
  routines.panel_width = panel_width;
  routines.pack = pack;
  routines.multiply = multiply<FloatTerms>;
  routines.dot = dot;
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
