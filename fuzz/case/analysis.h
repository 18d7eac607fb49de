#pragma once

#include <lockstep/op.h>

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// What follows from a case's text, without running it.
struct Analysis {
  /// Throws InvalidArgument for a fault of the case itself: an unknown op, attribute or name, a
  /// name used twice or after `dispose`, or too much for its `Budget`. An invalid step is none.
  Analysis(const Case& program, const OpTable& ops);

  OperandSpecs operands_of(const Step& step) const;

  /// Of the inputs, and of the results before the invalid step.
  std::map<std::string, TensorSpec, std::less<>> specs;
  /// The number of the first step that breaks a rule of its op, or 0.
  int invalid_step = 0;
  std::string broken_rule;
};

}  // namespace lockstep::fuzz
