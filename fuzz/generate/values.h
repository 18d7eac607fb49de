#pragma once

// The values of generated tensors, for cases with steps and for models.

#include "fuzz/case/case.h"
#include "fuzz/reference/entry.h"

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
  /// As real data is: far from 1 or from 0, with outlier columns, masked stretches or repeats.
  lifelike,
  /// From the op's domain, in whole numbers or halves, or all alike. They meet ties and thresholds.
  coarse,
};

ValueMode draw_value_mode(Rng& rng);

/// An input without a name. Its wide values are those that `promises` has room for.
Input draw_input(Rng& rng, const TensorSpec& spec, ValueMode mode, const Domain& domain,
                 const Promises& promises = {});

/// What real data has along its last axis.
enum class RowPattern : std::uint8_t {
  /// A few columns are `value` times as large.
  outliers,
  /// The start or the end of each row is `value`.
  masks,
  same_rows,
  flat_rows,
};

/// For a float tensor whose rank is at least 1.
void apply_pattern(Rng& rng, HostTensor& tensor, RowPattern pattern, double value);

/// The nearest values that the type holds, so that converting them to it changes nothing.
Listed held_as(ElementType type, const Listed& values);

}  // namespace lockstep::fuzz
