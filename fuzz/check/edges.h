#pragma once

// The edges of the space of shapes, which a campaign counts and should reach.

#include "fuzz/check/tally.h"

namespace lockstep::fuzz {

/// A float32 cannot count further.
constexpr std::int64_t float_counting_limit = std::int64_t{1} << 24;

/// The edges of every engine, and then each of `thresholds` at -1, 0 and +1.
std::vector<std::string> edge_names(const std::vector<Threshold>& thresholds);

/// Shapes that between them stand on each of those edges, but for the one above 2^24 elements.
std::vector<Shape> shapes_at_edges(const std::vector<Threshold>& thresholds);

/// Adds one for each edge that a step stands on, by a size or by its number of operands.
void count_edges(const OperandSpecs& operands, const TensorSpec& result,
                 const std::vector<Threshold>& thresholds, Counts& counts);

}  // namespace lockstep::fuzz
