#pragma once

#include "fuzz/precision/variations.h"

namespace lockstep::fuzz {

struct StudyOptions {
  FloatFormat format = FloatFormat::float16;
  /// For an engine that also holds its running sums in that format.
  bool narrow_sums = false;
  /// Of each output's largest error, as a share of its largest value.
  double tolerance = 0.01;
  /// Makes an engine that computes in `float32`, for one thread.
  std::function<std::shared_ptr<Engine>()> make_engine;
  /// One that can hold the format, and runs the cure. It may be null.
  std::shared_ptr<Engine> verifier;
  std::function<void(const std::string& stage)> on_progress = [](const std::string&) {};
};

/// Measures what the format does to each node, and finds the cure: the nodes to keep in `float32`
/// so that every sample and every variation holds.
///
/// The cure must hold against the `float32` outputs on two simulated engines: one rounds at every
/// node, and one fuses. Where many small errors add up, a cure might hold by luck, so the root of
/// the sum of the narrow nodes' squared effects must then be within the tolerance too. The
/// variation that fails worst becomes a sample, and the search starts again. If the cure fails on
/// the verifier, the search starts again under the rule for small errors, with a limit that halves
/// on each further failure, down to an eighth of the tolerance.
PrecisionRecord study_precision(const std::vector<Network>& samples,
                                const std::vector<VariedSample>& variations,
                                const StudyOptions& options);

/// The most runs that one stage of a study spends on single nodes. A run takes as long as the
/// network is large, so without this limit the time would grow with the square of that.
constexpr std::size_t most_runs = 512;

/// The error of the outputs, with these nodes narrow.
using MeasureEffect = std::function<double(std::span<const int> narrow)>;

/// The effect of each of `nodes` when it alone is narrow. Of more than `most_runs`, neighbours are
/// measured together, and the most harmful groups are split first. The nodes of a group that is
/// left share its effect as independent errors would, by their own `added_errors`.
std::vector<double> effects_of(std::span<const int> nodes, std::span<const double> added_errors,
                               const MeasureEffect& measure);

/// Whether the outputs hold the tolerance, with these nodes narrow.
using Holds = std::function<bool(const NodeSet& narrow)>;

/// Leaves narrow all of `ranked` but a few, none of which could be narrow too; where those are
/// hundreds, no small group of them could. The likeliest culprits come first in it. `holds` must be
/// true if no node is narrow.
NodeSet find_cure(const std::vector<int>& ranked, std::size_t node_count, const Holds& holds);

}  // namespace lockstep::fuzz
