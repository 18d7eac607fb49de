#pragma once

#include "fuzz/check/extent.h"
#include "fuzz/check/heat_map.h"
#include "fuzz/check/measures.h"

namespace lockstep::fuzz {

enum class Fault : std::uint8_t { value, shape, memory, error, crash, timeout, drift };
constexpr std::array<std::string_view, 7> enum_names(Fault /*tag*/) {
  return {"value", "shape", "memory", "error", "crash", "timeout", "drift"};
}

/// Why a narrow format will not do.
enum class Cause : std::uint8_t { overflow, underflow, cancellation, rounding };
constexpr std::array<std::string_view, 4> enum_names(Cause /*tag*/) {
  return {"overflow", "underflow", "cancellation", "rounding"};
}

/// The share of elements by the size of their error, in standard deviations of rounding. Bin i ends
/// at 2^(i - 3), and the last has no end.
struct ErrorHistogram {
  static constexpr int bins = 12;

  std::vector<double> got;
  std::vector<double> simulated;

  LOCKSTEP_FIELDS(got, simulated)
};

/// The first thing that one engine got wrong in a case. In a campaign's record, it stands for all
/// with its cause.
struct Finding {
  Fault kind = Fault::value;
  std::string message;
  /// Where the wrong elements lie, in words.
  std::string pattern;
  std::optional<HeatMap> heat_map;
  /// For errors that are not those of rounding.
  std::optional<ErrorHistogram> histogram;
  /// For wrong values, and for drift.
  std::optional<Extent> extent;

  std::string engine;
  /// From 1; step 0 is the inputs.
  std::int64_t step = 0;
  std::string op;
  /// The steps that may be to blame, where the values between them went unseen. `step` is the last.
  std::vector<std::int64_t> region;
  /// The kernel paths that those took.
  std::vector<std::string> paths;
  /// The case, in an outside engine's own language.
  std::string snippet;
  /// Set for a known answer that is missed although each step keeps to its bound.
  std::optional<Cause> cause;
  /// On an engine that takes whole models: the nodes that may be to blame. `step` then counts
  /// nodes, and `op` has their ops, with `+` between.
  Names nodes;
  /// Unset if that engine cannot run without its optimiser.
  std::optional<bool> needs_optimiser;
  /// Set if only the compiled form is wrong: each pass without which it is right.
  std::optional<Names> passes;

  // The rest is for the record.

  /// The case's name and note, and the file that shows it.
  std::string name;
  std::string note;
  std::string file;
  /// The same case as a model's file.
  std::string onnx;
  /// In a model, its own name for the step's node.
  std::string node;
  /// The settings without which it goes away. Only shrinking can tell.
  std::optional<Dict> needs;
  std::string replay;
  /// For a campaign: the shrunk case, and some like it that passed, as in a case file. With them a
  /// later run can tell whether the fault is gone, the same, or worse.
  std::optional<Dict> shrunk;
  std::vector<Dict> near_misses;
  /// How many findings had this cause, and in which other ops.
  std::int64_t count = 1;
  std::vector<std::string> other_ops;
  /// How far the run was when it first showed.
  double after_seconds = 0;
  std::int64_t after_cases = 0;

  /// Whether a smaller case still shows this fault, and not another. A region may end in any op.
  bool same_fault(const Finding& other) const;
  /// Whether `other` looks like one more symptom of this one, which is shrunk: the same fault, on a
  /// step that took every path that this one needs.
  bool explains(const Finding& other) const;
  /// Whether that is its op, one of its nodes' ops, or one of its `other_ops`.
  bool involves(const std::string& other_op) const;
  bool took_all(const std::vector<std::string>& wanted) const;
  /// Whether the messages start with the same words, whatever their numbers.
  bool sounds_like(const Finding& other) const;
  /// The same, for many more words.
  bool says_the_same(const Finding& other) const;
  /// Counts the findings that `other` stands for as of this cause.
  void absorb(const Finding& other);

  LOCKSTEP_FIELDS(name, engine, step, op, region, kind, message, pattern, paths, heat_map, extent,
                  snippet, file, needs, replay, count, other_ops, after_seconds, after_cases, note,
                  shrunk, near_misses, node, cause, nodes, needs_optimiser, onnx, passes, histogram)
};

/// A step whose pass means nothing.
struct UnprovenStep {
  enum class Reason : std::uint8_t {
    /// Its bound could hide a plain bug, and no probe covers it.
    wide_bound,
    /// Its bound is tight, but its sum is long and its probes showed nothing.
    not_probed,
    /// The engine makes no promise on its values.
    no_promise,
    /// It has NaN for a number or a number for NaN, where the rules allow anything.
    misplaced_nan,
    /// It is part of a model, and its result is mostly NaN or has no finite element.
    no_numbers,
    /// Its errors were not those of rounding, but on fresh values they were.
    unconfirmed
  };

  std::int64_t step = 0;
  std::string op;
  std::vector<std::string> engines;
  Reason reason = Reason::wide_bound;
  /// In a model, its own name for the step's node.
  std::string node;

  LOCKSTEP_FIELDS(step, op, engines, reason, node)
};

constexpr std::array<std::string_view, 6> enum_names(UnprovenStep::Reason /*tag*/) {
  return {"wide_bound", "not_probed", "no_promise", "misplaced_nan", "no_numbers", "unconfirmed"};
}

/// A step that is not proved, but whose errors are those of rounding.
struct StatisticalStep {
  std::int64_t step = 0;
  std::string op;
  std::string node;
  /// The smallest relative error that would have failed, if every element had it.
  double sensitivity = 0;
  /// The steps or nodes of the region that it ends.
  std::int64_t length = 1;

  LOCKSTEP_FIELDS(step, op, node, sensitivity, length)
};

/// Where narrow storage begins to turn finite values into infinities, NaN or all zeros.
struct Loss {
  std::int64_t step = 0;
  std::string op;
  Cause cause = Cause::overflow;
  std::string message;
  std::string engine;
  std::string node;
  /// False if the final results are near their true values all the same, as they are after an
  /// attention mask has overflowed.
  bool spoils_outputs = true;

  LOCKSTEP_FIELDS(step, op, cause, message, engine, node, spoils_outputs)
};

/// One step of a network, on one engine.
struct Layer {
  std::int64_t step = 0;
  std::string node;
  std::string op;
  std::string engine;
  std::vector<std::string> paths;
  /// Of a first run, and so with any compiling.
  double milliseconds = 0;
  /// Its largest error, as a share of its bound.
  double share = 0;
  bool is_wrong = false;

  LOCKSTEP_FIELDS(step, node, op, engine, paths, milliseconds, share, is_wrong)
};

/// How one case ended.
struct Verdict {
  /// `known` would be `failed`, but for faults that the user has accepted.
  enum class Status : std::uint8_t { passed, failed, skipped, known };

  Status status = Status::passed;
  /// Why an engine did not finish the case, if it had the right not to.
  std::string reason;
  /// At most one for each engine, but for a network.
  std::vector<Finding> findings;
  std::vector<UnprovenStep> unproven;
  std::vector<StatisticalStep> statistical;
  std::vector<Loss> losses;
  /// Only for a network.
  std::vector<Layer> layers;
  /// By engine, for each step that it computed.
  ByName<std::vector<StepMeasure>> measures;

  /// The op of each step that was proved or statistical, and had a finite value.
  Names proved;

  // For the record of a case from a file.
  std::string name;
  std::string file;
  double seconds = 0;
  /// That of its measures, if it passed.
  std::string digest;
  /// As the loaded case has them.
  Names unchecked;
  Names warnings;

  /// The reason of a case that lockstep itself had no room for.
  static constexpr const char* out_of_memory = "lockstep ran out of memory";

  bool passed() const { return status == Status::passed; }
  /// Takes in what another run of the case found, and sets the status from the whole.
  void add(Verdict more);
  const Finding* of_engine(std::string_view engine) const;

  /// A record has the findings and the measures in lists of their own.
  LOCKSTEP_FIELDS(name, file, status, reason, seconds, digest, unproven, statistical, losses,
                  layers, unchecked, warnings)
};

constexpr std::array<std::string_view, 4> enum_names(Verdict::Status /*tag*/) {
  return {"passed", "failed", "skipped", "known"};
}

/// Runs and checks a case, on fresh engine state.
using Check = std::function<Verdict(const Case&)>;

}  // namespace lockstep::fuzz
