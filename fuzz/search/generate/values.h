#pragma once

#include "fuzz/case/case.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

enum class ValueMode : std::uint8_t {
  /// Small and mostly distinct. Their sums are exact, so an indexing bug needs no tolerance.
  integers,
  /// From the op's domain.
  moderate,
  /// Over many magnitudes, up to the whole range of the dtype.
  wide,
  /// With NaN, infinities, zeros, denormals and extremes among them.
  special,
};

ValueMode draw_value_mode(Dice& dice);

/// An input without a name.
Input draw_input(Dice& dice, const TensorSpec& spec, ValueMode mode, const Domain& domain);

}  // namespace lockstep::fuzz
