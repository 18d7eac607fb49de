#pragma once

#include "fuzz/judge/runner.h"
#include "fuzz/judge/tally.h"

namespace lockstep::fuzz {

/// One engine before the judge, and all of its conduct but its values: refusals, memory and paths.
/// `number` is a step's, and `implied` the tensors that the graph has live.
struct Party {
  /// Only the first finding counts, and it ends the engine's part in the case. In a network, each
  /// step with wrong values counts.
  void blame(int number, std::optional<Finding> finding, const std::string& context = "");
  void blame(int number, const Refusal& refusal, const std::string& context = "");

  /// Runs a case of one step in the place of step `number`. Null if the engine refuses it.
  Listed run_alone(const Case& single, int number, const std::string& context);

  /// An engine whose tensors could not be read back has no values to judge.
  void judge_readability();
  void judge_refusal(int number, const Usage& implied);
  void judge_memory(int number, const Usage& implied);
  /// What is left when all is released, and what the case expects of the whole run.
  void judge_ending();

  Runner* runner;
  const Case* test_case;
  Verdict* verdict;
  EngineTally* tally;
  const Observer* observer;
  Trace trace;
  /// Until its first fault or refusal.
  bool active = true;

 private:
  std::int64_t largest_tensor(int number) const;
  void judge_sample(int number, const MemorySample& now, const Usage& implied, const char* context);
};

}  // namespace lockstep::fuzz
