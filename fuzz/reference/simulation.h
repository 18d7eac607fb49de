#pragma once

// Simulated rounding. The samples run in `float32` on the CPU engine, and supply only the spread.
// The true values come from the float64 reference. Each sample has these errors:
//
// - A value that is rounded to 16 bits or TF32 goes to a grid that is shifted at random, and moves
//   by up to a quarter of a ULP more. Under `RoundingRule::any`, all values share a drift of up to
//   half a ULP, and subnormal values may flush.
// - An op without sums, and a sum, each err as local_noise.h says. A sum also gets an error a
//   quarter as large that depends on its position.
// - `softmax`, `log_softmax`, `logsumexp` and `layer_norm` are written out in simpler ops, so that
//   the error of a sum moves its whole row.
// - A declared `atol` or `rtol` widens the bound within which an op's results move.
//
// Otherwise, equal values get equal errors. An engine that skips a rounding, or uses another legal
// algorithm, errs less or about as much.

#include "fuzz/reference/noisy_graph.h"
#include "fuzz/reference/propagation.h"

namespace lockstep::fuzz {

/// A region, as engines with the declared arithmetic might compute it.
struct Simulation {
  /// Throws Unsupported for a region whose errors have no model. Only a fused kernel's may have a
  /// jump. `accumulator` takes the place of the declared one. `doubts` has the errors that some
  /// operands came with.
  Simulation(std::shared_ptr<Engine> engine, const Graph& graph, const Region& region,
             Propagation& ranges, std::optional<FloatFormat> accumulator = {},
             const std::map<Id, Noise>& doubts = {});

  HostTensor sample(std::uint64_t seed, float scale, bool takes_jumps = false) const {
    return noisy.sample(result, seed, scale, takes_jumps);
  }

  NoisyGraph noisy;
  NoisyGraph::Node result = Graph::none;
  /// That of the last step, and the size below which its results may become 0.
  FloatFormat format = FloatFormat::float32;
  double smallest = 0;
  /// The relative and the absolute error that the engine declares for that step. It may use them up
  /// in any pattern, and not only as rounding would.
  std::array<double, 2> tolerance{};
  /// Whether no value on the way may overflow, so that a result is finite where all samples are.
  bool rules_out_overflow = false;
};

/// The region's result in float64, from the operands that the engine had.
Operand true_result_of(const Graph& graph, const Region& region, Propagation& ranges);

}  // namespace lockstep::fuzz
