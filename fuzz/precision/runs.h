#pragma once

// Runs of a network in which some nodes are narrow.

#include "fuzz/precision/elements.h"
#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

/// How an engine treats the nodes that are narrow.
struct RoundingMode {
  enum class Rounds : std::uint8_t {
    /// Only what enters or leaves a run of narrow nodes, as an engine that fuses them does.
    at_borders,
    /// Each node's operands and results.
    at_nodes,
    /// And each value within a node, and each running sum.
    everywhere,
    /// As `at_nodes`, but with nothing modelled: the engine itself holds them so.
    in_storage,
  };

  Rounding rounding;
  Rounds rounds = Rounds::at_nodes;
  /// Whether each node starts from the plain values, so that one run shows what each adds alone.
  bool isolates_nodes = false;
};

class MixedRunner {
 public:
  using Visit = std::function<void(Id, const Tensor&)>;

  explicit MixedRunner(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  /// Gives the outputs. `visit` gets each result of a node, as it is stored. With
  /// `plain_values` as `plain`, only the steps that follow a narrow node are run.
  std::vector<HostTensor> run(const Wiring& wiring, const NodeSet& narrow, const RoundingMode& mode,
                              const Visit& visit = {}, std::span<const Tensor> plain = {});
  /// The inputs and the nodes' results in `float32`, by id.
  std::vector<Tensor> plain_values(const Wiring& wiring);

 private:
  class Run;
  struct Weight {
    Tensor plain;
    std::map<Rounding, Tensor> narrow;
  };

  /// Those that are listed are shared between samples, and so are uploaded once. Each
  /// network must outlive this.
  Weight& weight_of(const Input& input);

  std::shared_ptr<Engine> engine_;
  std::map<const void*, Weight> weights_;
};

/// Whether a network's inputs can test it at all, from a run in `float32`.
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
