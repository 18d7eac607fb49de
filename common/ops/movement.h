#pragma once

#include <lockstep/options.h>

namespace lockstep {

/// The positions `first`, `first + step` and so on along one axis.
struct Stretch {
  std::int64_t first;
  std::int64_t step;
  std::int64_t count;
};

/// What `slice` and `reverse` take of each axis. Both throw InvalidArgument.
std::vector<Stretch> stretches_of(const Shape& shape, const SliceOptions& options);
std::vector<Stretch> stretches_of(const Shape& shape, const ReverseOptions& options);

}  // namespace lockstep
