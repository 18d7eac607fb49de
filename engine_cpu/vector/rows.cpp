// Moves, reductions, softmax and norms, on runs of floats.

#include "engine_cpu/vector/packets.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {
namespace {

template <bool Adds>
void move_runs(const Runs& given) {
  const Runs runs = given;
  for (Index i = 0; i < runs.count; ++i) {
    const float* from = runs.from + i * runs.from_step;
    float* into = runs.into + i * runs.into_step;
    for_each_packet(runs.length, [&](Index at, auto part) {
      const Packet x = part.load(from + at);
      part.store(into + at, Adds ? part.load(into + at) + x : x);
    });
  }
}

using Square = Eigen::internal::PacketBlock<Packet, lanes>;

LOCKSTEP_INLINE void turn(Square& square) {
#if defined(EIGEN_VECTORIZE_AVX512)
  // Four rounds of interleaving. Eigen's goes through half packets, and takes three times as long.
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  LOCKSTEP_UNROLL for (int round = 0; round < 4; ++round) {
    Square before;
    LOCKSTEP_UNROLL for (int i = 0; i < 16; ++i) before.packet[i] = square.packet[i];
    LOCKSTEP_UNROLL for (int i = 0; i < 16; ++i) {
      square.packet[i] = _mm512_permutex2var_ps(before.packet[i / 2], i % 2 == 0 ? low : high,
                                                before.packet[i / 2 + 8]);
    }
  }
#else
  Eigen::internal::ptranspose(square);
#endif
}

void transpose(const Runs& given) {
  const Runs runs = given;
  for (Index first = 0; first < runs.length; first += lanes) {
    const Index length = least(lanes, runs.length - first);
    for (Index top = 0; top < runs.count; top += lanes) {
      const Index count = least(lanes, runs.count - top);
      const float* from = runs.from + top * runs.from_step + first;
      float* into = runs.into + first * runs.into_step + top;
      const Part across(length);
      const Part down(count);
      Square square;
      LOCKSTEP_UNROLL for (Index i = 0; i < lanes; ++i) {
        square.packet[i] = i < count ? across.load(from + i * runs.from_step) : all(0);
      }
      turn(square);
      LOCKSTEP_UNROLL for (Index i = 0; i < lanes; ++i) {
        if (i < length) down.store(into + i * runs.into_step, square.packet[i]);
      }
    }
  }
}

/// A packet of sums in float64: as a float, a running total of ones would stop at 2^24.
class WideTotals {
 public:
  void add(Packet x) {
    const Doubles wide(x);
    totals_[0] += wide.halves[0];
    totals_[1] += wide.halves[1];
  }
  WideTotals operator+(WideTotals other) const {
    for (int i = 0; i < 2; ++i) other.totals_[i] += totals_[i];
    return other;
  }
  void add_to(double* totals, Index count) const {
    double each[lanes];
    std::memcpy(each, totals_, sizeof(totals_));
    for (Index i = 0; i < count; ++i) totals[i] += each[i];
  }
  double sum() const {
    double halves[lanes];
    std::memcpy(halves, totals_, sizeof(totals_));
    LOCKSTEP_UNROLL for (Index half = lanes / 2; half > 0; half /= 2) {
      for (Index i = 0; i < half; ++i) halves[i] += halves[i + half];
    }
    return halves[0];
  }

 private:
  Doubles::Half totals_[2] = {};
};

double sum(const float* x, Index count) {
  // Two, so that an addition need not wait for the one before.
  WideTotals totals;
  WideTotals others;
  for (; count >= 2 * lanes; count -= 2 * lanes, x += 2 * lanes) {
    fetch_ahead(x, 512);
    fetch_ahead(x, 512 + lanes);
    totals.add(load(x));
    others.add(load(x + lanes));
  }
  for_each_packet(count, [&](Index at, auto part) { totals.add(part.load(x + at)); });
  return totals.sum() + others.sum();
}

void sum_columns(const Matrix& x, Index rows, Index columns, const float* centres, double* totals) {
  // Few enough rows at a time for the processor to fetch each ahead.
  constexpr Index rows_together = 32;
  for (Index j = 0; j < columns; ++j) totals[j] = 0;
  for (Index top = 0; top < rows; top += rows_together) {
    for (Index first = 0; first < columns; first += lanes) {
      const Index count = least(lanes, columns - first);
      const Part part(count);
      WideTotals some;
      const Packet centre = centres != nullptr ? part.load(centres + first) : all(0);
      for (Index i = top; i < least(top + rows_together, rows); ++i) {
        const Packet term = part.load(x.data + i * x.row_step + first);
        some.add(centres != nullptr ? (term - centre) * (term - centre) : term);
      }
      some.add_to(totals + first, count);
    }
  }
}

template <bool Largest>
float extreme_of(const float* x, Index count) {
  constexpr float identity = Largest ? -infinity : infinity;
  Packet best = all(identity);
  for_each_packet(count, [&](Index at, auto part) {
    best = (Largest ? larger : smaller)(best, part.load(x + at, identity));
  });
  if (predux(best == best ? all(0) : all(1)) != 0) return __builtin_nanf("");  // NOLINT
  return Largest ? Eigen::internal::predux_max(best) : Eigen::internal::predux_min(best);
}

float extreme(const float* x, Index count, bool largest) {
  return largest ? extreme_of<true>(x, count) : extreme_of<false>(x, count);
}

/// As `for_each_packet`, but with four packets in a turn, whose long chains can then overlap.
/// `visit` is also told which of the four it has.
LOCKSTEP_INLINE void for_each_in_fours(Index count, auto visit) {
  Index first = 0;
  for (; first + 4 * lanes <= count; first += 4 * lanes) {
    LOCKSTEP_UNROLL for (int i = 0; i < 4; ++i) visit(first + i * lanes, Whole(), i);
  }
  for_each_packet(count - first, [&](Index at, auto part) { visit(first + at, part, 0); });
}

/// Each pass over a row ends in a long chain of latencies. So short rows take a pass together, as
/// many as stay in the cache. Calls `visit(first, count)` with the place of each such group.
constexpr Index most_in_group = 32;
LOCKSTEP_INLINE void for_each_group(Index rows, Index length, auto visit) {
  const Index together = least(1024 / length + 1, most_in_group);
  for (Index row = 0; row < rows; row += together) visit(row * length, least(together, rows - row));
}

/// A NaN that the maximum drops still reaches the sum.
LOCKSTEP_INLINE float peak_of(const float* x, Index length) {
  Packet peaks[2] = {all(-infinity), all(-infinity)};
  for_each_in_fours(length, [&](Index at, auto part, int i) {
    peaks[i % 2] = pmax(peaks[i % 2], part.load(x + at, -infinity));
  });
  return Eigen::internal::predux_max(pmax(peaks[0], peaks[1]));
}

/// Writes a multiple of each e^(x - peak), and gives their sum.
LOCKSTEP_INLINE double exponentiate(const float* x, float* y, Index length, float peak) {
  // So many floats add up within the depth that the engine promises.
  constexpr Index short_stretch = 32 * lanes;
  double total = 0;
  for (Index first = 0; first < length; first += short_stretch) {
    Packet sums = all(0);
    for_each_in_fours(least(short_stretch, length - first), [&](Index at, auto part, int i) {
      // The other two passes have no arithmetic to hide a wait for memory behind.
      if (i * lanes % floats_in_line == 0) {
        fetch_ahead(x, length + first + at);
        fetch_ahead(y, length + first + at);
      }
      const Packet terms = raised_exponential(part.load(x + first + at, -infinity) - peak);
      part.store(y + first + at, terms);
      sums += terms;
    });
    total += predux(sums);
  }
  return total;
}

void softmax(const float* x, float* y, Index rows, Index length) {
  for_each_group(rows, length, [&](Index first, Index count) {
    float peaks[most_in_group];
    float shares[most_in_group];
    for (Index i = 0; i < count; ++i) peaks[i] = peak_of(x + first + i * length, length);
    for (Index i = 0, row = first; i < count; ++i, row += length)
      shares[i] = static_cast<float>(1 / exponentiate(x + row, y + row, length, peaks[i]));
    for (Index i = 0; i < count; ++i) {
      float* row = y + first + i * length;
      for_each_in_fours(length, [row, share = shares[i]](Index at, auto part, int /*i*/) {
        part.store(row + at, part.load(row + at) * share);
      });
    }
  });
}

/// The mean of `function` of the elements. It must be 0 for `neutral`.
LOCKSTEP_INLINE float mean_of(const float* x, Index length, float neutral, auto function) {
  WideTotals totals[2];
  for_each_in_fours(length, [&](Index at, auto part, int i) {
    totals[i % 2].add(function(part.load(x + at, neutral)));
  });
  return static_cast<float>((totals[0] + totals[1]).sum() / static_cast<double>(length));
}

void standardise(const float* x, float* y, Index rows, Index length, float epsilon) {
  for_each_group(rows, length, [&](Index first, Index count) {
    float means[most_in_group];
    float factors[most_in_group];
    for (Index i = 0; i < count; ++i)
      means[i] = mean_of(x + first + i * length, length, 0, [](Packet some) { return some; });
    for (Index i = 0; i < count; ++i) {
      const auto squares = [mean = means[i]](Packet some) { return (some - mean) * (some - mean); };
      factors[i] = 1 / sqrtf(mean_of(x + first + i * length, length, means[i], squares) + epsilon);
    }
    for (Index i = 0, row = first; i < count; ++i, row += length) {
      for_each_packet(length, [=, mean = means[i], factor = factors[i]](Index at, auto part) {
        part.store(y + row + at, (part.load(x + row + at) - mean) * factor);
      });
    }
  });
}

}  // namespace

void add_rows(Routines& routines) {
  routines.copy = move_runs<false>;
  routines.add = move_runs<true>;
  routines.transpose = transpose;
  routines.sum = sum;
  routines.sum_columns = sum_columns;
  routines.extreme = extreme;
  routines.softmax = softmax;
  routines.standardise = standardise;
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
