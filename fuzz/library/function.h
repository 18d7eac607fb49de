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
  /// Why there is no pass, although nothing is wrong; or "".
  std::string unproven;
};

/// Holds one result against the op's bound. Throws InvalidArgument for a bad call.
Ruling judge_result(const Op& op, const FunctionCall& call, const HostTensor& result,
                    const Promises& promises, const Poll& poll);

/// For a `float64` result: what is wrong with the elements that are too large for `float32`, or "".
/// They are given by flat index. To `judge_result`, each is only an infinity.
std::string judge_overflows(const Op& op, const FunctionCall& call,
                            const std::map<std::int64_t, double>& elements,
                            const Promises& promises);

struct Function {
  /// It has the one op.
  Declaration declared;
  /// Whatever it throws is a finding.
  std::function<HostTensor(const FunctionCall&)> call;
  /// Whether it takes operands of these shapes, beyond what it declares.
  std::function<bool(const OperandSpecs&)> takes;
  /// As `Runner::as_held`. A narrow type rounds values, and a stride of 0 repeats them.
  std::function<std::vector<Listed>(std::vector<Listed>)> as_held;
  Poll poll;
};

struct FunctionVerdict {
  Ruling ruling;
  /// How often it was called.
  std::int64_t calls = 0;
  /// The cases that passed, and those of them that proved something.
  std::int64_t cases = 0;
  std::int64_t proved = 0;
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

/// Ends with the first fault, shrunk. While too few cases have proved anything, it runs past its
/// seconds, though not without limit.
FunctionVerdict fuzz_function(const Function& function, const FunctionCampaign& campaign);

}  // namespace lockstep::fuzz
