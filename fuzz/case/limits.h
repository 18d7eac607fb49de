#pragma once

// What a case may ask for. Each limit lies well above real use, and is checked before anything of
// that size is allocated.

#include <lockstep/op.h>

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// For each tensor: the referee holds a float64 copy of every operand.
constexpr std::int64_t max_case_elements = std::int64_t{1} << 28;
/// For all of them: the judge keeps each one until the case ends.
constexpr std::int64_t max_total_elements = std::int64_t{1} << 30;
/// For the steps, and for the inputs.
constexpr std::int64_t max_steps = 10'000;
/// The terms that the referee computes, at about 10^8 a second.
constexpr double max_work = 0x1p36;
/// That of the largest tensor in float64, with its header.
constexpr std::int64_t max_npy_bytes = 8 * max_case_elements + (1 << 20);

/// Adds up what a case needs. Each function throws InvalidArgument once that is too much.
class Budget {
 public:
  Budget(std::int64_t inputs, std::int64_t steps);

  void add_tensor(const TensorSpec& spec);
  /// `step` is valid.
  void add_step(const Step& step, const OperandSpecs& operands, const TensorSpec& result);

 private:
  std::int64_t elements_ = 0;
  double work_ = 0;
};

}  // namespace lockstep::fuzz
