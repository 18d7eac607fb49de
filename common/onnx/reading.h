#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace lockstep::lowering {

/// A point on which ONNX's text can be read in two ways. docs/onnx-engines.md gives both.
enum class Question : std::uint8_t {
  resized_length,
  corner_length,
  early_resize,
  early_transposed_pads,
  same_with_output_padding,
  same_pads_below_zero,
  counted_overhang,
  last_window,
  ceil_under_auto_pad,
  unpooled_shape,
  cut_before_padding,
  clipped_cell,
  cap_after_mask,
  empty_sequence,
};

using Questions = std::set<Question>;

/// For an import that another engine's results are to be held against. It folds nothing, leaves the
/// rounding to narrow floats to the judge, and guards against all that ONNX leaves undefined.
struct Reading {
  /// Those to read in the second way.
  Questions otherwise;
  /// The nodes in which to do so, or none for all.
  std::set<std::string> nodes;
  /// Whether to refuse a model that breaks a rule which our lowerings do not need.
  bool is_strict = false;

  auto operator<=>(const Reading&) const = default;
};

}  // namespace lockstep::lowering
