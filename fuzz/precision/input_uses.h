#pragma once

#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

/// What a network does with one of its inputs. That tells a mask from a token and a position.
struct InputUses {
  InputUses(const Network& network, Id input);

  /// Whether it is only moved and scaled on its way to a sine, as a position or a time step is.
  bool is_angle = false;
  /// The same, on its way to pick from a tensor.
  bool is_index = false;
  /// If it picks from a weight: how many rows that has, and the row with the largest element.
  std::int64_t rows = 0;
  std::int64_t largest_row = 0;
  /// Whether it may decide a mask, since it reaches a comparison before any layer.
  bool is_compared = false;
  /// The numbers that it is tested for being equal to, such as the token that pads.
  std::set<double> markers;
  /// The running sums of it, by their results. Those of a mask are positions.
  std::vector<Id> running_sums;
};

/// By id: whether any of the `values` is that value, or is computed from it.
std::vector<bool> needed_for(const Graph& graph, std::span<const Id> values);

}  // namespace lockstep::fuzz
