#pragma once

// Finds the fastest way to draw each large step of a graph. Nothing here calls GL.

#include <lockstep/gl_tuning.h>

#include "engine_gl/tuning/tuned_plan.h"

namespace lockstep::gl {

/// A graph, built under some tunings, that has been run on the tuner's inputs.
class Trial {
 public:
  struct Step {
    std::string call;
    /// Hashes of its results, and of its shaders.
    std::size_t result;
    std::size_t shaders;
    /// Whether it is large, and its result is varied enough to show a fault.
    bool is_tunable;
  };

  virtual ~Trial() = default;

  /// Each runs it once, and gives seconds: for the steps of each call, or for all of it.
  virtual ByCall<double> time_steps() = 0;
  virtual double time_whole() = 0;

  /// In their order.
  std::vector<Step> steps;
};

/// Alternatives that exclude each other. Each has the members of `Tuning` that it sets.
using Candidates = std::vector<Dict>;

/// What to try on a device, with the most promising first.
std::vector<Candidates> candidates_for(const Settings& settings);

struct SearchSpace {
  /// Throws BuildError or LimitError for what the device cannot do.
  std::function<std::unique_ptr<Trial>(const Tunings&)> build;
  std::vector<Candidates> candidates;
  std::function<double()> seconds_left;
};

/// Adds the calls that `tunings` lacks. A choice is kept only if every step then gives the bits
/// that it gave before, and both its own steps and the whole graph get faster.
TuningReport search(const SearchSpace& space, Tunings& tunings);

}  // namespace lockstep::gl
