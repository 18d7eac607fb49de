#pragma once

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
