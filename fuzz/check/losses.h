#pragma once

// What goes wrong although each step keeps to its bound.

#include "fuzz/check/backend.h"
#include "fuzz/check/finding.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// How far a narrow format may move an output, as a share of that output's largest value.
constexpr double usual_tolerance = 0.01;

/// `reaches 136,689; float16 ends at 65,504`
std::string overflow_text(double largest, FloatFormat format);
/// `is at most 1e-09; float16 begins at 5.96e-08`
std::string underflow_text(double largest, FloatFormat format);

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
