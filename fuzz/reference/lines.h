#pragma once

#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

using Values = std::vector<double>;

/// For an op that maps each line of `x` to as many results. A line is the elements that differ only
/// on the axes from `first` to `last`, in row-major order; `function` sees each line once.
inline std::function<Allowed(const Index&)> by_line(
    const Operand& x, std::int64_t first, std::int64_t last,
    const std::function<std::vector<Allowed>(const Values&)>& function) {
  const int begin = static_cast<int>(first < 0 ? first + x.rank() : first);
  const int end = static_cast<int>(last < 0 ? last + x.rank() : last) + 1;
  const Index span = x.sizes.part(begin, end);
  return [=, &x, known = std::map<std::int64_t, std::vector<Allowed>>()](const Index& at) mutable {
    const Index before = at.part(0, begin);
    const Index after = at.part(end, at.rank());
    Index start = at;
    for (int axis = begin; axis < end; ++axis) start[axis] = 0;
    // In row-major order, the lines of an earlier slab are finished.
    if (flat_index(at, x.sizes) % x.sizes.part(begin, at.rank()).product() == 0) known.clear();
    std::vector<Allowed>& results = known[flat_index(start, x.sizes)];
    if (results.empty()) {
      Values values;
      for_each_index(span, [&](const Index& inside) {
        values.push_back(x.at(before.followed_by(inside).followed_by(after)));
      });
      results = function(values);
    }
    return results.at(flat_index(at.part(begin, end), span));
  };
}

}  // namespace lockstep::fuzz
