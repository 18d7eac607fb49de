#pragma once

#include "common/graph/executor.h"
#include "fuzz/case/case.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

struct Refusal {
  enum class Reason : std::uint8_t { invalid, limit, unsupported, failure, crash };

  /// For an engine that takes whole models, which declares no limit to hold it to.
  bool is_a_skip() const { return reason == Reason::unsupported || reason == Reason::limit; }

  Reason reason;
  std::string message;
};

/// An engine's memory at one moment.
struct MemorySample {
  MemoryStats stats;
  /// The allocations that the case's live tensors hold, each counted once.
  Usage held;
};

struct StepTrace {
  std::optional<Refusal> refusal;
  PathCounts paths;
  /// Only in a network, and on our own engines.
  double seconds = 0;
  /// Its peak is that of this step alone.
  MemorySample memory;
  /// What a `read` step got.
  std::optional<HostTensor> read;
  /// The same step in the engine's own language, if it offers that; and code to print its result.
  std::string code;
  std::string code_to_print;
};

/// All that an engine did with a case.
struct Trace {
  Promises promises;
  std::vector<Threshold> thresholds;
  std::int64_t compiled_programs = 0;
  MemorySample before;
  /// Step 0 is the inputs. They end with the first refusal.
  std::vector<StepTrace> steps;
  /// By id: what each held when it was last seen, or null if it never was.
  std::vector<Listed> values;
  /// Reading the live tensors and releasing them all.
  StepTrace ending;
  /// Then the last step has all the paths, and only the ending has a sample of memory.
  bool is_compiled = false;
  /// As `Compiled::held`.
  std::vector<Id> held;

  /// What stopped the steps, if anything did.
  const std::optional<Refusal>& refusal() const { return steps.back().refusal; }
};

class ModelEngine;

/// All that the judge knows of an engine: a case goes in, and a trace comes out.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual const std::string& name() const = 0;
  /// The engine's declaration under a case's settings.
  virtual EngineInfo describe(const Dict& settings) = 0;
  /// Each run starts from fresh engine state.
  virtual Trace run(const Case& test_case, const StepObserver& observer) = 0;

  /// Whether it would compile the case.
  virtual bool compiles(const Case& /*test_case*/) const { return false; }
  /// Set for one that takes whole models, and no steps.
  virtual ModelEngine* whole_models() { return nullptr; }
  /// Whether running one more step on it is dear.
  virtual bool is_slow() const { return false; }
  /// The file name extension for the code in its traces.
  virtual std::string language() const { return ""; }
  /// False for an op, or a valid call of one, that its declaration rules out.
  virtual bool offers(const Op& /*op*/) const { return true; }
  virtual bool takes(const Op& /*op*/, const OperandSpecs& /*operands*/,
                     const std::any& /*options*/) const {
    return true;
  }
  /// Moves a call that it does not take toward one that it does. Throws InvalidArgument if that is
  /// no call at all.
  virtual void adapt(const Op& /*op*/, Proposal& /*call*/, Dice& /*dice*/) const {}
  /// What a probe's operands become in this engine's tensors, if those change some values.
  virtual std::vector<Listed> as_held(std::vector<Listed> operands) const { return operands; }
};

/// Told which engine is about to run which step. The engine is null when the judge takes over.
using Observer = std::function<void(const Runner* engine, int step)>;

using Runners = std::vector<std::shared_ptr<Runner>>;

}  // namespace lockstep::fuzz
