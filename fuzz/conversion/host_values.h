#pragma once

// Values of 64 bits. A graph has each host step's result as a constant, so no stretch can judge it.

#include "fuzz/conversion/blame.h"

namespace lockstep::fuzz {

/// For each output, its values if the run holds only the nearest ones of 32 bits, or else null.
std::vector<TrueValues> true_outputs(const ModelRun& run);
/// The tensor's elements, or the true values if there are any.
std::vector<lowering::Wide> exact_values(const HostTensor& tensor, const TrueValues& true_values);

/// How far apart two lists of as many values are.
struct ExactDistance {
  ExactDistance(const std::vector<lowering::Wide>& got, const std::vector<lowering::Wide>& wanted);

  /// The largest difference, as a share of the largest wanted value.
  double error = 0;
  /// For integers that differ.
  std::string message;
};

/// The node from which the converted model's host steps give values that the original lacks.
struct HostParting {
  Blame blame;
  /// Whether its operand is a float that differs, so that it may only pass on a rounding error.
  bool follows_floats = false;
};

/// Traces a value back, for as long as an operand is unlike every value of the original.
HostParting parting_before(const ModelPair& models, Id value);
/// The same for the first result of a host step in the stretch that the original lacks, if any.
std::optional<HostParting> host_parting_in(const ModelPair& models, const Stretch& stretch);

}  // namespace lockstep::fuzz
