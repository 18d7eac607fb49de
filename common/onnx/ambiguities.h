#pragma once

#include "common/import/interpretation.h"

namespace lockstep::lowering {

/// A point on which ONNX's text can be read in two ways. docs/onnx-engines.md gives both.
enum class Ambiguity : std::uint8_t {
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

}  // namespace lockstep::lowering
