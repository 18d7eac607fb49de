#pragma once

// A line is the elements of an operand that differ only on some axes, in row-major order.

#include <ranges>

#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

struct ElementFrom {
  Allowed operator()(std::int64_t i) const {
    return (*x)[start + (offsets == nullptr ? i * stride : offsets[i])];
  }

  const Operand* x;
  std::int64_t start;
  std::int64_t stride;
  /// Only for a line that is not evenly spaced.
  const std::int64_t* offsets;
};
using Line = std::ranges::transform_view<std::ranges::iota_view<int, int>, ElementFrom>;

class Lines {
 public:
  /// `span` has the sizes of `x` on the axes of a line, and 1 on the others.
  Lines(const Operand& x, const Index& span);

  Line from(const Index& start) const {
    return {
        std::views::iota(0, length_),
        {x_, flat_index(start, x_->sizes), stride_, offsets_.empty() ? nullptr : offsets_.data()}};
  }

 private:
  const Operand* x_;
  int length_ = 0;
  std::int64_t stride_ = 1;
  Dims offsets_;
};

/// For an op that maps each line of `x` along `axis` to a line of the result, which has `sizes`.
Expected by_line(const Operand& x, std::int64_t axis, const Index& sizes, DType dtype,
                 const std::function<std::vector<Allowed>(const Line&)>& function);

}  // namespace lockstep::fuzz
