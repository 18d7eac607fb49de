#pragma once

#include "fuzz/check/checker.h"
#include "fuzz/reference/propagation.h"

namespace lockstep::fuzz {

/// What the runs of one case share.
struct RunContext {
  const Rules& rules;
  Verdict& verdict;
  Tally& tally;
  const Observer& observer;
};

/// One engine's run of a case, and the checks of all but its values: refusals, memory and paths.
/// `number` is a step's, and `implied` is the tensors that the graph has live.
struct EngineRun : RunContext {
  EngineRun(Backend& on, const Case& of, Trace traced, const RunContext& context);
  EngineRun(const EngineRun&) = delete;

  /// Only the first finding counts, and it ends the engine's part in the case. In a network, each
  /// step with wrong values counts.
  void blame(int number, std::optional<Finding> finding, const std::string& context = "");
  void blame(int number, const Refusal& refusal, const std::string& context = "");

  /// A node is run whole, so a part cannot be given one of its results in order to compute another.
  Region with_whole_nodes(const Region& region) const;
  /// The region as a case, on the operands that it had, but for those that are replaced.
  Case part_with(const Region& region, const std::vector<Id>& replaced,
                 const std::vector<Listed>& values) const;
  /// Runs a part of the case that ends with step `number`. Gives nothing if the engine refuses it.
  std::optional<Trace> run_part(Case part, int number, const std::string& context);

  /// An engine whose tensors could not be read back has no values to check.
  void check_readability();
  void check_refusal(int number, const Usage& implied);
  void check_memory(int number, const Usage& implied);
  /// Checks what is left when all is released, and what the case expects of the whole run.
  void check_ending();

  /// Whether it is out of the case, or has been blamed for this step.
  bool has_failed(int number) const;
  const Listed& seen(Id value) const { return trace.values[value]; }

  Backend& backend;
  const Case& test_case;
  EngineTally& counts;
  Trace trace;
  Propagation ranges;
  /// True until its first fault or refusal.
  bool active = true;

 private:
  std::int64_t largest_tensor(int number) const;
  void check_sample(int number, const MemorySample& now, const Usage& implied, const char* context);
  /// For a backend that runs nodes, says which of them a finding is in.
  void name_nodes(Finding& finding, int number) const;
};

}  // namespace lockstep::fuzz
