#pragma once

// The three ways to test a kernel against a reference function.

#include "fuzz/fused/calls.h"
#include "fuzz/fused/kernel_check.h"

namespace lockstep::fuzz {

/// The setting that has the kernel called on other values first. A fault that needs an earlier call
/// then shows at a new shape too.
constexpr std::string_view shrinking_setting = "is_shrinking";

// In each, `most_work` is as for `take_samples`, and holds for the user's own operands.

/// Checks results that have been computed already.
FunctionVerdict check_fused_results(const FusedFunction& function,
                                    const std::vector<Listed>& operands,
                                    const std::vector<TypedTensor>& results, double most_work);
/// Checks the kernel on the examples, and on other values of the same shapes.
FunctionVerdict check_fused_kernel(const FusedFunction& function, const CallSpace& space,
                                   double most_work);
/// Ends with the first fault, shrunk. `first` is a call that failed once, to try before any other.
FunctionVerdict fuzz_fused_kernel(const FusedFunction& function, const CallSpace& space,
                                  const OpCampaign& campaign,
                                  const std::optional<FunctionCall>& first, double most_work);

}  // namespace lockstep::fuzz
