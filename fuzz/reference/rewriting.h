#pragma once

// An engine that takes a model whole may rewrite it, and ONNX states no accuracy. These rules say
// what such an engine may do beyond the bounds of our ops. docs/onnx-engines.md lists them.

#include "fuzz/reference/error_bound.h"

namespace lockstep::fuzz {

/// The name of a `bool` input that stands for both of its values, where either is right.
constexpr std::string_view undecided_name = "(undecided)";

struct Rewriting {
  /// Whether an optimiser may move factors and terms across the step.
  static bool may_regroup(const Graph::Step& step);
  /// Whether there is nothing to regroup in the step, unless it is fused with another such step.
  static bool is_primitive(const Graph::Step& step);
  /// Whether the reference must take the step's integers for floats, to carry their ranges.
  static bool needs_floats(const Graph::Step& step);

  ErrorModel model_of(const Graph::Step& step, const Shape& first_operand,
                      const Promises& promises) const;
  /// An operand of the step, with the ranges that stand for a rewritten form of the step.
  static std::shared_ptr<const Operand> widened(std::shared_ptr<const Operand> operand,
                                                const Graph::Step& step, const ErrorModel& model,
                                                bool is_regrouped);

  /// What a result of that type may have been, if the engine went on with more digits than it
  /// showed.
  static std::shared_ptr<const Operand> before_rounding(const Operand& shown, ElementType type);

  /// What a function such as `Exp` may also be off by, as a share of its result.
  double rtol = 0;
  /// If the engine declares no accumulator, a 16-bit node may add in 16 bits.
  bool declares_accumulator = false;
};

}  // namespace lockstep::fuzz
