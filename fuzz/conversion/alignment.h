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

/// Matches values by what they hold. docs/conversions.md has the rules. `on_progress` is told the
/// share that is done.
Alignment align(const ModelPair& models, const std::vector<Match>& inputs,
                const std::vector<Match>& outputs, const std::function<void(double)>& on_progress);

}  // namespace lockstep::fuzz
