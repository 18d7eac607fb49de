#pragma once

#include "fuzz/conversion/judge.h"

namespace lockstep::fuzz {

struct JudgedStretch {
  Stretch stretch;
  Judgement judgement;
  /// Whether its result is an output, and was paired by its name.
  bool is_output = false;
};

/// The converted model, cut into stretches that each have a counterpart in the original.
struct Alignment {
  /// In the order of the converted model, and then one for each output.
  std::vector<JudgedStretch> stretches;
  /// The values that lie within a stretch that agrees.
  std::set<Id> explained;
};

/// Matches values by what they hold, in the converted model's order. `on_progress` is told the
/// share that is done.
///
/// 1. A value's candidates are those that the original computes from the same operands, in any
///    layout. Quantised levels are dequantised first, and names only break ties.
/// 2. A candidate matches if `judge` finds that its stretch agrees.
/// 3. A value without a match is no finding yet, since a fused node has no inner values and an
///    exporter may move a factor. It is a slip if later values match once it is taken as given, and
///    otherwise do not match, or match less well. A node that has its counterpart's op and
///    constants needs only the first of these conditions.
Alignment align(const ModelPair& models, const std::vector<Match>& inputs,
                const std::vector<Match>& outputs, const std::function<void(double)>& on_progress);

}  // namespace lockstep::fuzz
