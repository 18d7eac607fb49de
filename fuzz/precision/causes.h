#pragma once

#include <set>

#include "fuzz/precision/elements.h"

namespace lockstep::fuzz {

/// What a study has seen of one node, beyond its figures.
struct NodeStats {
  /// An operand, a weight or a result.
  struct Extremum {
    /// `takes "conv", which `; or "" for a result.
    std::string subject;
    double size = 0;
  };

  void note(const std::string& subject, const RangeStats& stats, FloatFormat format);

  /// Results are noted last, and win a tie.
  Extremum largest;
  /// Of those with values too small to keep their digits, the one whose largest is least.
  std::optional<Extremum> faintest;
  double smallest = 0;
  /// Whether only values within it, or its running sums, overflow.
  bool overflows_within = false;
  double largest_operand = 0;
  /// Its effect, if the format had the exponents of `float32`.
  double effect_in_range = 0;
  std::set<int> takers;
};

/// Gives a cause to each node that is `kept`, and words to those and to any that overflows.
void explain(std::vector<NodePrecision>& nodes, const std::vector<NodeStats>& stats,
             const std::vector<bool>& kept, FloatFormat format);

}  // namespace lockstep::fuzz
