#pragma once

// An engine that takes a model whole may rewrite it, and so may a kernel that stands for a
// reference function. Neither states an accuracy. These rules say what they may do beyond the
// bounds of our ops. docs/onnx-engines.md and docs/fused-kernels.md have the main ones.

#include <set>

#include "fuzz/reference/error_bound.h"

namespace lockstep::fuzz {

/// The name of a `bool` input that stands for both of its values, where either is right.
constexpr std::string_view undecided_name = "(undecided)";

/// A fused kernel computes each step in `float32`, and may round it to the type of its source.
struct FusedKernel {
  /// By name, each product that a later factor may be folded into, and the type that the operand
  /// which takes the factor is then rounded to.
  std::map<std::string, FloatFormat> rescaled;
};

struct Rewriting {
  /// Whether an optimiser may move factors and terms across the step.
  bool may_regroup(const Graph::Step& step) const;
  /// Whether there is nothing to regroup in the step, unless it is fused with another such step.
  static bool is_primitive(const Graph::Step& step);
  /// Whether the reference must take the step's integers for floats, to carry their ranges.
  static bool needs_floats(const Graph::Step& step);

  ErrorModel model_of(const Graph::Step& step, const Shape& first_operand, const Promises& promises,
                      bool is_seen) const;
  /// The relative error in an operand of a regrouped step that stands for rounding it anew.
  double regrouping_error(const Graph::Step& step, const OperandSpecs& operands,
                          std::size_t operand, FloatFormat results) const;
  /// An operand of the step, with the ranges that stand for a rewritten form of the step.
  static std::shared_ptr<const Operand> widened(std::shared_ptr<const Operand> operand,
                                                const Graph::Step& step, double regrouping_error);

  /// What a result of that type may have been, if the engine went on with more digits than it
  /// showed.
  static std::shared_ptr<const Operand> before_rounding(const Operand& shown, ElementType type);

  /// What a function such as `Exp` may also be off by, as a share of its result.
  double rtol = 0;
  /// If the engine declares no accumulator, a 16-bit node may add in 16 bits.
  bool declares_accumulator = false;
  /// Unset for an engine that takes models.
  std::optional<FusedKernel> kernel;
};

}  // namespace lockstep::fuzz
