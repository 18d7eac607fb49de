#pragma once

// Whether a network's inputs can test it at all, from a run in `float32`.

#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

struct DryRun {
  /// `halves` are the names of the nodes that the model itself declares as `float16`.
  DryRun(const Network& network, const std::set<std::string>& halves,
         const std::shared_ptr<Engine>& engine);

  /// Whether no output of the model has an element.
  bool has_empty_outputs() const {
    // The guards among the outputs are single bools.
    const auto is_guard = [](const HostTensor& x) {
      return x.spec() == TensorSpec{{}, DType::boolean};
    };
    return !std::ranges::all_of(outputs, is_guard) &&
           std::ranges::all_of(
               outputs, [&](const HostTensor& x) { return x.elements() == 0 || is_guard(x); });
  }

  /// The graph's outputs.
  std::vector<HostTensor> outputs;
  /// The first node whose result lacks numbers, if there is one.
  std::optional<std::string> without_numbers;
  /// A sentence on the first `float16` node that overflows, if overflow changes the outputs.
  std::optional<std::string> overflow;
  /// How many values have a NaN or no finite element, and how many outputs are not all finite.
  std::int64_t flaws = 0;
};

}  // namespace lockstep::fuzz
