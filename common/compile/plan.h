#pragma once

#include <lockstep/compile.h>

#include "common/ops/chain.h"

namespace lockstep {

/// A graph on its way through the passes. Each step makes one value, whose id is its position.
struct GraphPlan {
  using Id = Graph::Id;
  using Ids = std::vector<Id>;
  static constexpr Id none = Graph::none;

  /// An op, a chain, or a product and then a chain; or else an input or a constant.
  struct Step {
    bool computes() const { return op != nullptr || !chain.empty(); }
    /// Whether it is that op of the built-in ones.
    bool is(std::string_view name) const {
      return op != nullptr && op->name == name && !op->kernel.has_value();
    }
    template <class Options>
    const Options* options_if() const {
      return op == nullptr || op->kernel.has_value() ? nullptr : std::any_cast<Options>(&options);
    }
    /// The arguments of its op's kernel.
    template <class Args>
    Args as(std::span<const Tensor> given, std::span<const Tensor> given_to_chain) const {
      return {{*op, given, options, spec}, &chain, given_to_chain, takes_planes};
    }
    /// Calls `visit` with each id that it reads.
    static void for_each_operand(auto& step, auto visit) {
      for (auto* ids : {&step.operands, &step.chained}) {
        for (auto& id : *ids) {
          if (id != none) visit(id);
        }
      }
    }

    TensorSpec spec;
    const Op* op = nullptr;
    Ids operands;
    std::any options;
    Chain chain;
    /// The chain's operands. After a product, the first is that, and is `none` here.
    Ids chained;
    /// For a `conv2d` on `nhwc`: its image alone has been left in `nchw`.
    bool takes_planes = false;
    Graph::Listed constant;
    /// The result in the graph that it holds, in whatever layout.
    Graph::Id origin = none;
  };

  GraphPlan(const Graph& graph, const CompileOptions& chosen);

  const Step& operator[](Id id) const { return steps[id]; }
  Id size() const { return static_cast<Id>(steps.size()); }
  /// For each value, the steps that read it. `size()` stands for being an output.
  std::vector<Ids> readers() const;
  /// Drops what no output needs.
  void prune();

  CompileOptions options;
  std::vector<Step> steps;
  /// In the graph's order, without the constants. They are the first steps.
  Id inputs = 0;
  Ids outputs;
  PathCounts passes;
};

/// What an engine does for a step that computes. `chained` is as in the step.
using StepKernel =
    std::function<Tensor(const GraphPlan::Step& step, std::span<const Tensor> operands,
                         std::span<const Tensor> chained)>;

/// For an engine that records a plan: gives the outputs, from stand-ins for the inputs. It uploads
/// each constant as late as it can, and lets go of each value after its last use.
std::vector<Tensor> walk(const GraphPlan& plan, Engine& engine, std::vector<Tensor> inputs,
                         const StepKernel& kernel);

/// A scalar keeps its full precision, as it does in `Graph::upload`.
Tensor upload_constant(Engine& engine, const HostTensor& values);

}  // namespace lockstep
