// Depthwise convolutions and pools.

#include "engine_cpu/vector/packets.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {
namespace {

template <Folding How>
LOCKSTEP_INLINE Packet folded(Packet total, Packet x, Packet weight) {
  if constexpr (How == Folding::weighted_sum) return pmadd(x, weight, total);
  if constexpr (How == Folding::sum) return total + x;
  return How == Folding::largest ? larger(total, x) : smaller(total, x);
}

/// A row of `Taps` taps whose pixels are as far apart as the taps are. Each load then serves all
/// the windows that lie on it.
template <int Taps, int Pixels>
LOCKSTEP_INLINE void add_overlapping(Packet (&totals)[Pixels], const float* x, Index step,
                                     const float* weights, Index channels, const Part& part) {
  Packet taps[Taps];
  LOCKSTEP_UNROLL for (int tap = 0; tap < Taps; ++tap) taps[tap] =
      part.load(weights + tap * channels);
  LOCKSTEP_UNROLL for (int cell = 0; cell < Pixels + Taps - 1; ++cell) {
    const Packet under = part.load(x + cell * step);
    LOCKSTEP_UNROLL for (int tap = 0; tap < Taps; ++tap) {
      const int pixel = cell - tap;
      if (pixel >= 0 && pixel < Pixels) totals[pixel] = pmadd(under, taps[tap], totals[pixel]);
    }
  }
}

/// Folds `Pixels` pixels at a time, for as long as there are so many left. They share each load of
/// the weights, and hide each other's latency.
template <Folding How, int Pixels>
LOCKSTEP_INLINE void sweep_pixels(Sweep& left) {
  constexpr float identity = How == Folding::largest    ? -infinity
                             : How == Folding::smallest ? infinity
                                                        : 0;
  const Index step = left.pixel_step;
  const Index channels = left.channels;
  for (; left.pixels >= Pixels;
       left.pixels -= Pixels, left.x += Pixels * step, left.y += Pixels * channels) {
    for (Index channel = 0; channel < channels; channel += lanes) {
      const Part part(least(lanes, channels - channel));
      Packet totals[Pixels];
      LOCKSTEP_UNROLL for (Packet& total : totals) total = all(identity);
      for (Index row = 0; row < left.rows; ++row) {
        const float* x = left.x + row * left.row_step + channel;
        Index tap = row * left.weight_row_step + channel;
        if constexpr (How == Folding::weighted_sum && Pixels > 1) {
          if (step == left.column_step && (left.columns == 3 || left.columns == 5)) {
            left.columns == 3
                ? add_overlapping<3>(totals, x, step, left.weights + tap, channels, part)
                : add_overlapping<5>(totals, x, step, left.weights + tap, channels, part);
            continue;
          }
        }
        for (Index column = left.columns; column > 0;
             --column, x += left.column_step, tap += channels) {
          const Packet weight =
              How == Folding::weighted_sum ? part.load(left.weights + tap) : all(0);
          LOCKSTEP_UNROLL for (int i = 0; i < Pixels; ++i) {
            totals[i] = folded<How>(totals[i], part.load(x + i * step), weight);
          }
        }
      }
      const Finish& finish = left.finish;
      const Packet bias = finish.bias != nullptr ? part.load(finish.bias + channel) : all(0);
      LOCKSTEP_UNROLL for (int i = 0; i < Pixels; ++i) {
        if constexpr (How == Folding::weighted_sum)
          totals[i] = clamped(totals[i] + bias, all(finish.low), all(finish.high));
        if constexpr (How == Folding::sum) totals[i] = totals[i] / left.divisor;
        part.store(left.y + i * channels + channel, totals[i]);
      }
    }
  }
}

template <Folding How>
__attribute__((noinline)) void sweep_by(const Sweep& whole) {
  Sweep left = whole;
  sweep_pixels<How, 8>(left);
  sweep_pixels<How, 4>(left);
  sweep_pixels<How, 2>(left);
  sweep_pixels<How, 1>(left);
}

void sweep(const Sweep& whole) {
  switch (whole.folding) {
    case Folding::weighted_sum: return sweep_by<Folding::weighted_sum>(whole);
    case Folding::sum: return sweep_by<Folding::sum>(whole);
    case Folding::largest: return sweep_by<Folding::largest>(whole);
    case Folding::smallest: return sweep_by<Folding::smallest>(whole);
  }
}

}  // namespace

void add_sweeps(Routines& routines) { routines.sweep = sweep; }

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
