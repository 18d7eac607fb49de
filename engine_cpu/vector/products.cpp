// Eigen's GEMM packs both operands on every call. This one reads `a` where it lies, and takes a `b`
// that may have been packed once and for all.

#include "engine_cpu/vector/packets.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {
namespace {

// A tile of sums, a row of `b` and an element of `a` just fill the registers.
constexpr int tile_rows = 6;
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
constexpr int tile_packets = 4;
#else
constexpr int tile_packets = 2;
#endif
constexpr Index panel_width = tile_packets * lanes;

Index in_whole_packets(Index count) { return (count + lanes - 1) / lanes * lanes; }

/// Computes `Rows` rows at a time of one panel, for as long as there are so many left.
template <int Rows, int Packets>
LOCKSTEP_INLINE void multiply_tiles(Product& left) {
  const Part last(left.n - (Packets - 1) * lanes);
  const auto load_column = [&](const float* row, int packet) {
    return packet + 1 < Packets ? load(row + packet * lanes) : last.load(row + packet * lanes);
  };
  const Index a_step = left.a.row_step;
  for (; left.m >= Rows;
       left.m -= Rows, left.a.data += Rows * a_step, left.c += Rows * left.c_step) {
    Packet sums[Rows][Packets];
    LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
      LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
        sums[i][j] = left.resumes ? load_column(left.c + i * left.c_step, j) : all(0);
      }
    }
    const float* a = left.a.data;
    const float* b = left.b;
#pragma GCC unroll 4
    for (Index term = left.k; term > 0; --term, a += left.a.column_step, b += left.b_step) {
      Packet row[Packets];
      LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) row[j] = load(b + j * lanes);
      LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
        const Packet factor = all(a[i * a_step]);
        LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
          sums[i][j] = pmadd(factor, row[j], sums[i][j]);
        }
      }
    }
    const Packet low = all(left.finish.low);
    const Packet high = all(left.finish.high);
    LOCKSTEP_UNROLL for (int j = 0; j < Packets; ++j) {
      const Packet bias = left.finish.bias != nullptr ? load_column(left.finish.bias, j) : all(0);
      LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
        sums[i][j] = clamped(sums[i][j] + bias, low, high);
      }
    }
    LOCKSTEP_UNROLL for (int i = 0; i < Rows; ++i) {
      float* c = left.c + i * left.c_step;
      LOCKSTEP_UNROLL for (int j = 0; j + 1 < Packets; ++j) store(c + j * lanes, sums[i][j]);
      last.store(c + (Packets - 1) * lanes, sums[i][Packets - 1]);
    }
  }
}

template <int Packets = tile_packets>
__attribute__((noinline)) void multiply_panel(const Product& panel) {
  if constexpr (Packets > 1) {
    if (panel.n <= (Packets - 1) * lanes) return multiply_panel<Packets - 1>(panel);
  }
  Product left = panel;
  multiply_tiles<tile_rows, Packets>(left);
  multiply_tiles<4, Packets>(left);
  multiply_tiles<2, Packets>(left);
  multiply_tiles<1, Packets>(left);
}

void multiply(const Product& whole) {
  Product panel = whole;
  for (Index first = 0; first < whole.n; first += panel_width) {
    panel.n = least(panel_width, whole.n - first);
    panel.b = whole.b + (whole.b_step == 0 ? first * whole.k : first);
    if (whole.b_step == 0) panel.b_step = in_whole_packets(panel.n);
    panel.c = whole.c + first;
    if (whole.finish.bias != nullptr) panel.finish.bias = whole.finish.bias + first;
    multiply_panel(panel);
  }
}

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
  routines.multiply = multiply;
  routines.dot = dot;
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
