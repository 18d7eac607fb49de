#pragma once

// Other inputs that a model must expect, made from one sample. An input's kind decides how it is
// varied, and is known from its values, its `InputUses` and its name:
//
// - Floats are drawn again if they were random. Otherwise they shrink by up to 1%, unless they are
//   whole, and from rank 4 on they are rolled along the second last axis.
// - A mask holds only 0 and 1. It is tried with no padding, padded at each end, and all padding.
// - The source of a mask, such as tokens, reaches a comparison. It is padded in the same ways, with
//   0 and with the numbers that it is compared to.
// - A mask to add has floats below the format's range, or is all zeros with "mask" in its name.
// - An index picks from a table. It gets random rows, the last row, and the row of the largest
//   weight.
// - A counter, such as a position, reaches a sine, is named like one, or has integers that are few
//   or rise along each row. It starts from each of `counter_starts` that the model accepts.
// - Other integers are stretched over their given range, or over that of an 8-bit or 16-bit type.

#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

/// An input that may be given other values.
struct FreeInput {
  std::string name;
  ElementType type = ElementType::float32;
  /// The user's word for all that it can hold.
  std::optional<ValueRange> range;
  /// Whether the model takes it with longer rows than the sample's.
  bool can_grow = false;
};

struct VariedSample {
  /// The error that counts, of one that was measured.
  double counted(double error) const {
    return must_only_be_finite && std::isfinite(error) ? 0 : error;
  }

  Network network;
  /// What was done to the sample, as in `"mask" all 0`.
  std::string change;
  /// The results for a row that sees nothing but padding mean nothing, so any number will do.
  bool must_only_be_finite = false;
};

/// Each has the sample's shapes, is valid for the model, and is as finite in `float32` as the
/// sample is.
std::vector<VariedSample> variations_of(const Network& sample, const std::vector<FreeInput>& inputs,
                                        FloatFormat format, const std::shared_ptr<Engine>& engine);

}  // namespace lockstep::fuzz
