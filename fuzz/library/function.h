#pragma once

// The backend for one op that is somebody's function, in this process.

#include "fuzz/backends/adapter/declaration.h"
#include "fuzz/library/fuzz_loop.h"

namespace lockstep::fuzz {

/// An operand that is left out is null. The attributes are those that are declared or required.
struct FunctionCall {
  std::vector<Listed> operands;
  Dict attributes;
  /// The function's own settings for the case.
  Dict settings;
};

/// Is called now and then, and throws to end the work.
using Poll = std::function<void()>;

/// For a `float64` result: what is wrong with the elements that are too large for `float32`, or "".
/// They are given by flat index. To `check_result`, each is only an infinity.
std::string check_overflows(const Op& op, const FunctionCall& call,
                            const std::map<std::int64_t, double>& elements,
                            const Promises& promises);

struct Function {
  /// It has the one op.
  Declaration declared;
  /// Whatever it throws is a finding.
  std::function<HostTensor(const FunctionCall&)> call;
  /// Whether it takes operands of these shapes, beyond what it declares.
  std::function<bool(const OperandSpecs&)> takes;
  /// As `Backend::as_held`. A narrow type rounds values, and a stride of 0 repeats them.
  std::function<std::vector<Listed>(std::vector<Listed>)> as_held;
  Poll poll;
  /// As in Rules.
  EngineFactory simulator;
};

struct FunctionVerdict {
  /// What is wrong, in lines; or "".
  std::string fault;
  /// Why there is no pass, although nothing is wrong; or "".
  std::string unproven;
  /// For a statistical pass: the smallest relative error that would have failed. Otherwise 0.
  double sensitivity = 0;
  /// The share of the results' elements that were judged, and not only ranked by their errors.
  double judged_share = 1;
  /// How often it was called.
  std::int64_t calls = 0;
  /// The cases that passed, and those of them that proved something.
  std::int64_t cases = 0;
  std::int64_t proved = 0;
  /// For a fault: the case as in a case file, and the one call that shows it.
  Value failing_case;
  FunctionCall failing_call;
};

/// A finding, with its pattern on a line of its own.
std::string text_of(const Finding& finding);
/// Why a result proves nothing, or "" if it counts all the same.
std::string text_of(UnprovenStep::Reason reason);

/// Checks a result that has been computed already, and so cannot be probed. The function is not
/// called. Throws InvalidArgument for a bad call.
FunctionVerdict check_result(const Function& function, const FunctionCall& call,
                             const HostTensor& result);
/// Checks the function on these operands, and probes it where the bound could hide a fault.
FunctionVerdict check_function(const Function& function, const FunctionCall& call);
/// Ends with the first fault, shrunk.
FunctionVerdict fuzz_function(const Function& function, const OpCampaign& campaign);

}  // namespace lockstep::fuzz
