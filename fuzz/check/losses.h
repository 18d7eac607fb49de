#pragma once

// What goes wrong although each step keeps to its bound.

#include "fuzz/check/backend.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// How far a narrow format may move an output, as a share of that output's largest value.
constexpr double usual_tolerance = 0.01;

/// What has been seen of a step or a node that a narrow format harms.
struct Symptoms {
  /// A tensor, and its largest magnitude.
  struct Extremum {
    /// The words that bring it up, such as `takes "conv", which `; or "" for the result.
    std::string subject;
    double size = 0;
  };

  /// Whether the result is so much smaller than its operands that it has lost digits.
  bool cancels(FloatFormat format) const;

  /// Whether a finite value becomes infinite, and whether the harm comes of values too small.
  bool overflows = false;
  bool underflows = false;
  Extremum largest;
  /// Of those with values too small to keep their digits, the one whose largest is least.
  std::optional<Extremum> faintest;
  double smallest = 0;
  double largest_operand = 0;
  double largest_result = 0;
  /// The error that it adds, as a share of `largest_result`.
  double error = 0;
  /// The later node in which the result's digits cancel, by its name.
  std::optional<Extremum> cancelled_in;
};

/// A result this many times smaller than its operands has lost three of its bits or more.
constexpr double cancelling = 8;

/// Why the format will not do, with words that follow the name of the step or the node. `harm` has
/// the words for mere rounding. docs/precision.md lists the causes.
std::pair<Cause, std::string> classify(const Symptoms& seen, FloatFormat format,
                                       const std::string& harm);
/// `reaches 136,689; float16 ends at 65,504`
std::string overflow_text(double largest, FloatFormat format);

/// Each step at which narrow storage begins to turn finite values into infinities, NaN or all
/// zeros. The trace has every value. Their engine is left empty.
std::vector<Loss> losses_in(const Graph& graph, const Trace& trace, const OpEntries& entries);

/// For an answer that a trace misses: the step from which on even exact arithmetic would miss it,
/// as a finding with its `step` and `cause`. Nothing if that is so from the start.
std::optional<Finding> trace_miss(const Graph& graph, const Trace& trace, const OpEntries& entries,
                                  Id answered, const KnownAnswer& answer);

/// The case, expecting of each final result its true value, within the tolerance of `like`.
Case with_true_answers(Case test_case, const OpEntries& entries, const KnownAnswer& like);

/// The case as far as the loss, with an answer that makes a finding of it.
Case expecting_no_loss(const Case& test_case, const Loss& loss, const OpEntries& entries);

}  // namespace lockstep::fuzz
