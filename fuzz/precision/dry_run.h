#pragma once

// Whether a network's inputs can test it at all, from a run in `float32`.

#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

struct DryRun {
  /// `halves` are the names of the nodes that the model itself declares as `float16`.
  DryRun(const Network& network, const std::set<std::string>& halves,
         const std::shared_ptr<Engine>& engine);

  /// The graph's outputs.
  std::vector<HostTensor> outputs;
  /// The first node whose result is mostly NaN or has no finite element, if there is one.
  std::optional<std::string> without_numbers;
  /// A sentence on the first `float16` node that overflows, if overflow changes the outputs.
  std::optional<std::string> overflow;
  /// How many values have a NaN or no finite element, and how many outputs are not all finite.
  std::int64_t flaws = 0;
};

}  // namespace lockstep::fuzz
