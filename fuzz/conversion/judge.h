#pragma once

#include "fuzz/conversion/stretch.h"

namespace lockstep::fuzz {

/// What a stretch of the converted model computes, against its part of the original.
struct Judgement {
  enum class Status : std::uint8_t {
    agrees,
    differs,
    /// Rounding would explain almost any result, or has no model there.
    unknown
  };

  bool agrees() const { return status == Status::agrees; }

  Status status = Status::unknown;
  /// How it differs.
  std::string message;
  /// The results with no rounding on the way, in the original's layout, and their `rms_distance`.
  Listed wanted;
  Listed got;
  double distance = 0;
  /// The `rms_distance` that clipping to the range of a quantised type adds.
  double clipping = 0;
  /// Whether the stretch has rounded weights, whose errors could hide a small slip.
  bool has_doubts = false;
  bool has_quantised_weights = false;
};

/// Whether the two parts differ by more than their types explain. Both run on the operands that the
/// converted model really had, with no rounding on the way. Their difference must then look like
/// simulated rounding: that of `float32`, and half a step of its type for each narrowed weight.
///
/// The stretch's results must have as many elements. With `explains`, even a plain difference gets
/// the message of the full test.
Judgement judge(const ModelPair& models, const Stretch& stretch, bool explains = false);

}  // namespace lockstep::fuzz
