#pragma once

#include <lockstep/options.h>

namespace lockstep {

enum class Resampling : std::uint8_t { nearest, bilinear };

/// Where one row or column of a resized image comes from.
struct Sample {
  std::int32_t source;
  /// The share of the source after it. It is 0 wherever that one must not be read.
  float weight = 0;
};

/// One sample for each of `to` positions along an axis of `from`, by exact integer arithmetic.
std::vector<Sample> resize_samples(std::int64_t from, std::int64_t to, const ResizeOptions& options,
                                   Resampling resampling);

}  // namespace lockstep
