#pragma once

// Where a fused kernel may round, and to which type. By default, operands and intermediate values
// may be rounded to the result's type, and a value may also be rounded where the reference casts
// it. A table that depends on no float operand, such as rotary angles, stays in `float32` until it
// meets an operand. docs/fused-kernels.md has the keywords that change this.

#include "fuzz/fused/traced.h"
#include "fuzz/reference/rewriting.h"

namespace lockstep::fuzz {

/// What a user declares of a kernel.
struct KernelPromises {
  /// Its `results` are `float32` unless a 16-bit precision is declared.
  Arithmetic arithmetic;
  /// Takes the place of the results' type, for operands and for values on the way.
  std::optional<ArithmeticFormat> intermediates;
  double atol = 0;
  bool special_values = true;

  LOCKSTEP_FIELDS(arithmetic, intermediates, atol, special_values)
};

/// What is wrong with the type of a result, or "".
std::string type_fault(const TracedCall& call, std::size_t result, ElementType type,
                       const KernelPromises& declared);

/// The graph that a kernel is held to. Each step's source has the type that it may be rounded to.
struct KernelGraph {
  static std::string operand_name(std::size_t position) { return "x" + std::to_string(position); }
  static std::string result_name(std::size_t position) { return "y" + std::to_string(position); }

  Graph graph;
  FusedKernel kernel;
};

/// `result_types` are those of the kernel's results.
KernelGraph with_roundings(const TracedCall& call, const std::vector<ElementType>& result_types,
                           const KernelPromises& declared);

}  // namespace lockstep::fuzz
