#pragma once

#include "fuzz/precision/network.h"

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

/// Measures what the format does to each node, and finds the nodes to keep in `float32`.
PrecisionRecord study_precision(const std::vector<Network>& samples, const StudyOptions& options);

}  // namespace lockstep::fuzz
