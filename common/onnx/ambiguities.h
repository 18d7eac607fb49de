#pragma once

#include "common/import/interpretation.h"

namespace lockstep::lowering {

/// A point on which ONNX's text can be read in two ways. Another engine passes with either
/// interpretation. Each comment gives ours first, which our engines follow.
///
/// These points have no enumerator, since each element may go its own way (see `Builder::either`):
/// - A nearest `Resize` has a coordinate that floats cannot tell from a tie: one cell, or its
///   neighbour.
/// - `MaxPool` has equal maxima: the index of the first, or of any.
/// - `Clip` gets an infinity, with that bound left out: the largest finite value, or the infinity.
/// - `Dropout` gives its mask before opset 12: true, or anything.
/// - `CumProd` overflows and then meets a zero: the scan's result, or NaN.
/// - `MatMulNBits` has an `accuracy_level` of 4: its first operand is exact, or rounded to 8 bits.
enum class Ambiguity : std::uint8_t {
  /// A `Resize` has a scale that gives no whole length. Coordinates follow the scale, or the ratio
  /// of the whole lengths.
  resized_length,
  /// The same `Resize` aligns corners or crops. Coordinates follow the fractional length, or the
  /// whole length while the filter keeps the given scale.
  corner_length,
  /// Before opset 11, `Resize` is `asymmetric`, and `nearest` rounds up when it shrinks. Or
  /// `linear` is `half_pixel`, and `nearest` always rounds down.
  early_resize,
  /// Before opset 11, the odd pad of `ConvTranspose` lies as it does from 11 on, or on the other
  /// side.
  early_transposed_pads,
  /// `ConvTranspose` has `auto_pad` and `output_padding`. Its size is the input's times the stride,
  /// or grows by that padding.
  same_with_output_padding,
  /// Under `auto_pad`, a stride beyond the window gives no padding, or a negative one.
  same_pads_below_zero,
  /// Before opset 19, `count_include_pad` leaves out the cells that `ceil_mode` adds, or counts
  /// them.
  counted_overhang,
  /// Before opset 22, a pool's last window is dropped if it starts in the end padding, or is kept.
  last_window,
  /// Under `auto_pad`, `ceil_mode` is ignored, or applies.
  ceil_under_auto_pad,
  /// With `output_shape`, the indices of `MaxUnpool` count in the inferred shape, or in the given
  /// one.
  unpooled_shape,
  /// A `Pad` reflects, wraps or repeats its edge, and has a negative pad. It pads and then cuts, or
  /// cuts and then pads.
  cut_before_padding,
  /// The `clip` of `LSTM` leaves the cell alone, or also applies before the cell's activation.
  clipped_cell,
  /// The `softcap` of `Attention` applies before the mask, or after it.
  cap_after_mask,
  /// In `RNN`, `GRU` and `LSTM`, an empty sequence's last state is zeros, or the initial state.
  empty_sequence,
};

}  // namespace lockstep::lowering
