#pragma once

#include <lockstep/op.h>

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// No tensor of a case may be larger: the referee holds a float64 copy of each operand.
constexpr std::int64_t max_case_elements = std::int64_t{1} << 28;

/// What follows from a case's text, without running it.
struct Analysis {
  /// Throws InvalidArgument for a fault of the case itself: an unknown op, attribute or name, a
  /// name used twice or after `dispose`, or a tensor above the limit. An invalid step is none.
  Analysis(const Case& program, const OpTable& ops);

  OperandSpecs operands_of(const Step& step) const;

  /// Of the inputs, and of the results before the invalid step.
  std::map<std::string, TensorSpec, std::less<>> specs;
  /// The number of the first step that breaks a rule of its op, or 0.
  int invalid_step = 0;
  std::string broken_rule;
};

}  // namespace lockstep::fuzz
