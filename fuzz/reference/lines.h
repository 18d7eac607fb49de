#pragma once

// A line is the elements of an operand that differ only on some axes, in row-major order.

#include <ranges>

#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

struct ElementFrom {
  Allowed operator()(std::int64_t offset) const { return (*x)[start + offset]; }

  const Operand* x;
  std::int64_t start;
};
using Line = std::ranges::transform_view<std::span<const std::int64_t>, ElementFrom>;

class Lines {
 public:
  /// `span` has the sizes of `x` on the axes of a line, and 1 on the others.
  Lines(const Operand& x, const Index& span) : x_(&x) {
    if (x.values.empty()) return;
    for_each_index(span, [&](const Index& at) { offsets_.push_back(flat_index(at, x.sizes)); });
  }

  Line from(const Index& start) const { return {offsets_, {x_, flat_index(start, x_->sizes)}}; }

 private:
  const Operand* x_;
  Dims offsets_;
};

/// For an op that maps each line along the axes from `first` to `last` to results. `function` sees
/// each line once.
inline std::function<Allowed(const Index&)> by_line(
    const Operand& x, std::int64_t first, std::int64_t last,
    const std::function<std::vector<Allowed>(const Line&)>& function) {
  const int begin = static_cast<int>(first < 0 ? first + x.rank() : first);
  const int end = static_cast<int>(last < 0 ? last + x.rank() : last) + 1;
  Index span = x.sizes;
  for (int axis = 0; axis < x.rank(); ++axis)
    span[axis] = axis >= begin && axis < end ? span[axis] : 1;
  return [=, &x, lines = Lines(x, span),
          known = std::map<std::int64_t, std::vector<Allowed>>()](const Index& at) mutable {
    Index start = at;
    for (int axis = begin; axis < end; ++axis) start[axis] = 0;
    // In row-major order, the lines of an earlier slab are finished.
    if (flat_index(at.part(begin, at.rank()), x.sizes.part(begin, at.rank())) == 0) known.clear();
    std::vector<Allowed>& results = known[flat_index(start, x.sizes)];
    if (results.empty()) results = function(lines.from(start));
    return results.at(flat_index(at.part(begin, end), span.part(begin, end)));
  };
}

}  // namespace lockstep::fuzz
