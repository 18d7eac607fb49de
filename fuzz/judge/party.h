#pragma once

#include <set>

#include "fuzz/judge/leniency.h"
#include "fuzz/judge/runner.h"
#include "fuzz/judge/values.h"

namespace lockstep::fuzz {

using Tensors = std::vector<const HostTensor*>;

/// An engine in a trial.
struct Party {
  Tensors operands_of(const Step& step) const {
    Tensors operands;
    for (const std::string& name : step.in)
      operands.push_back(name.empty() ? nullptr : &trace.tensors.at(name));
    return operands;
  }
  Candidate candidate(const HostTensor& result) const {
    return {&result, trace.promises.half_storage, caveats};
  }
  Candidate candidate(const HostTensor& result, const Step& step) const {
    const auto is_doubtful = [&](const std::string& name) { return doubtful.contains(name); };
    return {&result, trace.promises.half_storage, caveats,
            std::ranges::any_of(step.in, is_doubtful) ||
                has_special_attribute(caveats, step.attributes)};
  }
  /// After a refusal, an outside engine answers for nothing more.
  bool answers_for_memory(int step) const {
    const bool refused = trace.steps.back().refusal && step + 1 >= std::ssize(trace.steps);
    const auto& counts = caveats.counting;
    return !counts || (!refused && !trace.ending.refusal &&
                       (counts->tensors || counts->bytes || counts->allocations));
  }
  /// All that ran, since a later step may be the cause, and then the printing of one result.
  std::string code_showing(int step) const {
    std::string code;
    for (const StepTrace& record : trace.steps) code += record.code;
    return step < std::ssize(trace.steps) ? code + trace.steps[step].code_to_print : code;
  }

  Runner* runner;
  EngineTally* tally;
  Trace trace;
  Caveats caveats = runner->caveats();
  /// Results that it made no promise on. An integer that is really a NaN does not read as one.
  std::set<std::string> doubtful;
  /// Whether some result so far is one that it can be held to.
  bool has_promised = false;
  /// Until its first fault or refusal.
  bool active = true;
};

}  // namespace lockstep::fuzz
