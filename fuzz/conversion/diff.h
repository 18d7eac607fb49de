#pragma once

#include "fuzz/conversion/excerpt.h"
#include "fuzz/record/conversion.h"

namespace lockstep::fuzz {

/// What an engine other than the CPU engine made of a model.
struct Observation {
  /// Of a run of the model as it is.
  std::vector<Listed> outputs;
  /// The results of its nodes, by name.
  ByName<Listed> values;
};

struct DiffOptions {
  /// Bounds each output's largest error, as a share of its largest value.
  double tolerance = 0;
  /// The CPU engine, on which the stretches are judged.
  std::shared_ptr<Engine> engine;
  /// Of the original and of the converted model, if they run on another engine.
  std::optional<std::array<Observation, 2>> observed;
  bool wants_excerpt = false;
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
};

struct ModelDiff {
  ConversionRecord record;
  /// Of the first failure, if one was wanted and that has a stretch.
  std::optional<Excerpt> excerpt;
};

/// The names in `converted`, each with its counterpart in `original`: the same name, or else the
/// one at the same place among those that are left, if both have as many left.
ByName<std::string> counterparts(const Names& converted, const Names& original);

/// A run on one of our engines.
Observation observe(const OnnxModel& model, const std::shared_ptr<Engine>& engine);

/// Finds where a conversion parts from its original. The models must have been given the same
/// inputs. Throws InvalidArgument.
ModelDiff diff_models(const OnnxModel& original, const OnnxModel& converted,
                      const DiffOptions& options);

}  // namespace lockstep::fuzz
