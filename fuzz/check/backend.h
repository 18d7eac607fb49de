#pragma once

#include "common/graph/executor.h"
#include "fuzz/check/finding.h"
#include "fuzz/reference/rewriting.h"

namespace lockstep::fuzz {

struct Refusal {
  /// With `malformed`, the engine gave a result, but not of the type that the step has.
  enum class Reason : std::uint8_t {
    invalid,
    limit,
    unsupported,
    failure,
    crash,
    malformed,
    /// A result is wrong in bits that a trace cannot hold.
    wrong_value
  };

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
  /// Step 0 is the inputs. The steps end with the first refusal.
  std::vector<StepTrace> steps;
  /// By id: what each value held when it was last seen, or null if it never was.
  std::vector<Listed> values;
  /// Reading the live tensors and releasing them all.
  StepTrace ending;
  /// If so, the last step has all the paths, and only the ending has a sample of memory.
  bool is_compiled = false;
  /// The values that the engine could show too, if they were outputs of the graph.
  std::vector<Id> exposable;
  /// Set if the engine is free to rewrite the graph. To expose a value may then change the results.
  std::optional<Rewriting> rewriting;

  /// What stopped the steps, if anything did.
  const std::optional<Refusal>& refusal() const { return steps.back().refusal; }
  /// That, or else what kept the results from being read.
  const std::optional<Refusal>& any_refusal() const {
    return refusal() ? refusal() : ending.refusal;
  }
};

struct ModelSupport;

/// Anything that computes: a case goes in, and a trace comes out.
class Backend {
 public:
  /// Tells whether a finding recurs when its case has these settings too.
  using Recurs = std::function<bool(const Dict& settings)>;

  virtual ~Backend() = default;

  virtual const std::string& name() const = 0;
  /// The engine's declaration under a case's settings.
  virtual EngineInfo describe(const Dict& settings) = 0;
  /// Shows the graph's outputs, or all that it can if the graph has none. Each run starts from
  /// fresh engine state.
  virtual Trace run(const Case& test_case, const StepObserver& observer) = 0;

  /// For a backend that does not run the case's own steps: the case with a graph that says what the
  /// backend must compute. Where ONNX's text is open there are several, and any of them is right.
  virtual std::optional<Case> interpret(const Case& /*test_case*/, std::size_t /*number*/) {
    return std::nullopt;
  }
  /// Whether it would compile the case.
  virtual bool compiles(const Case& /*test_case*/) const { return false; }
  /// Adds what only the backend can tell of a finding, such as the optimisations that cause it.
  virtual void explain(Finding& /*finding*/, const Case& /*test_case*/, const Recurs& /*recurs*/) {}
  /// What a probe's operands become in this engine's tensors, if those change some values.
  virtual std::vector<Listed> as_held(std::vector<Listed> operands) const { return operands; }
  /// Whether running one more step on it takes long.
  virtual bool is_slow() const { return false; }
  /// The file name extension for the code in its traces.
  virtual std::string language() const { return ""; }

  // The rest is for the generators.

  /// Cases that between them take each of its kernel paths.
  virtual std::vector<Case> examples() const { return {}; }
  /// What it declares of ONNX, if it takes whole models.
  virtual const ModelSupport* model_support() const { return nullptr; }
  /// False for an op, or a valid call of one, that its declaration rules out.
  virtual bool offers(const Op& /*op*/) const { return true; }
  virtual bool takes(const Op& /*op*/, const OperandSpecs& /*operands*/,
                     const std::any& /*options*/) const {
    return true;
  }
  /// Moves a call that it does not take toward one that it does. Throws InvalidArgument if the
  /// result is no call at all.
  virtual void adapt(const Op& /*op*/, Proposal& /*call*/, Rng& /*rng*/) const {}
};

/// Told which engine is about to run which step. The engine is null when the checker takes over.
using Observer = std::function<void(const Backend* engine, int step)>;

using Backends = std::vector<std::shared_ptr<Backend>>;

}  // namespace lockstep::fuzz
