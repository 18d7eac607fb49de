#pragma once

// The judge and the fuzzer for one op that is somebody's function, in this process.

#include "fuzz/judge/finding.h"
#include "fuzz/runners/outside/declaration.h"

namespace lockstep::fuzz {

/// An operand that is left out is null. The attributes are those that are declared or required.
struct FunctionCall {
  std::vector<Listed> operands;
  Dict attributes;
};

/// Is called now and then, and throws to end the work.
using Poll = std::function<void()>;

struct Ruling {
  /// What is wrong, in lines; or "".
  std::string fault;
  /// Why a pass proves little, or "".
  std::string doubt;
};

/// Holds one result against the op's bound. Throws InvalidArgument for a bad call.
Ruling judge_result(const Op& op, const FunctionCall& call, const HostTensor& result,
                    const Promises& promises, const Poll& poll);

struct Function {
  /// It has the one op.
  Declaration declared;
  /// Whatever it throws is a finding.
  std::function<HostTensor(const FunctionCall&)> call;
  /// Whether it takes operands of these shapes, beyond what it declares.
  std::function<bool(const OperandSpecs&)> takes;
  Poll poll;
};

struct FunctionVerdict {
  Ruling ruling;
  /// How often it was called.
  std::int64_t calls = 0;
  std::int64_t cases = 0;
  /// For a fault: the case as in a case file, and the one call that shows it.
  Value failing_case;
  FunctionCall failing_call;
};

/// Judges it on these operands, and probes it where the bound could hide a fault.
FunctionVerdict judge_function(const Function& function, const FunctionCall& call);

struct FunctionCampaign {
  std::int64_t seed = 0;
  double seconds = 10;
  std::int64_t cases = INT32_MAX;
  /// A case that failed once, to try before any other.
  std::optional<Dict> first;

  LOCKSTEP_FIELDS(seed, seconds, cases, first)
};

/// Ends with the first fault, shrunk. Throws InvalidArgument if no call fits its declaration.
FunctionVerdict fuzz_function(const Function& function, const FunctionCampaign& campaign);

}  // namespace lockstep::fuzz
