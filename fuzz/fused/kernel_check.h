#pragma once

// Holds one call of a kernel to the trace of its reference function.

#include "fuzz/fused/roundings.h"
#include "fuzz/library/function.h"

namespace lockstep::fuzz {

/// A kernel, and the reference function that it stands for.
struct FusedFunction {
  KernelPromises declared;
  /// Nothing if the reference does not take these operands.
  std::function<std::optional<TracedCall>(const std::vector<Listed>&)> trace;
  /// Whatever it throws is a finding. Without one, only a given result can be checked.
  std::function<std::vector<TypedTensor>(const std::vector<Listed>&, const Dict& settings)> call;
  /// The values that the kernel would really get. A narrow type rounds them, and a stride of 0
  /// repeats them.
  std::function<std::vector<Listed>(const std::vector<Listed>&, const Dict& settings)> as_held;
  Poll poll;
  /// As in Rules.
  EngineFactory simulator;
};

/// A fault in tracing, for which no kernel may be blamed.
struct TracingError : Error {
  using Error::Error;
};

class KernelCheck {
 public:
  /// `function` must outlive this.
  explicit KernelCheck(const FusedFunction& function) : function_(function) {}

  /// Calls the kernel, unless `given` has its results. `most_work` is as for `take_samples`.
  Verdict operator()(const Case& call, double most_work,
                     const std::optional<std::vector<TypedTensor>>& given = {});

  std::int64_t calls = 0;
  /// Of the latest case: how long the kernel took, and the share of its elements that were judged.
  double kernel_seconds = 0;
  double judged_share = 1;

 private:
  /// The latest trace on new operands, if tracing again would take far longer than judging.
  std::optional<TracedCall> reused_trace(const std::vector<Listed>& operands,
                                         double most_work) const;

  const FusedFunction& function_;
  std::optional<TracedCall> latest_;
};

}  // namespace lockstep::fuzz
