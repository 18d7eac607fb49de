#pragma once

// Other inputs that a model must expect, made from one sample. docs/precision.md lists them.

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
