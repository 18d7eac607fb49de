#include "fuzz/check/pattern.h"

#include "common/base/text.h"

namespace lockstep::fuzz {

void Pattern::add(const Index& at, double got, double wanted) {
  ++count_;
  got_nan_ += std::isnan(got) ? 1 : 0;
  got_zero_ += got == 0 ? 1 : 0;
  wanted_special_ += std::isfinite(wanted) ? 0 : 1;
  close_ += std::abs(got - wanted) < std::abs(wanted) / 100 ? 1 : 0;
  for (int axis = 0; axis < at.rank(); ++axis) {
    Spread& spread = axes_.at(axis);
    spread.first = std::min(spread.first, at[axis]);
    spread.last = std::max(spread.last, at[axis]);
    spread.parities.at(at[axis] % 2) = true;
  }
}

std::string Pattern::describe(const Shape& shape) const {
  std::vector<std::string> parts;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto& [first, last, parities] = axes_.at(axis);
    const std::int64_t size = shape[axis];
    const int from_end = shape.rank() - axis;
    const std::string noun = from_end == 1   ? "column"
                             : from_end == 2 ? "row"
                                             : fmt::format("slice of axis {}", axis);
    std::string where;
    if (size == 1) continue;
    if (first == last) {
      where = first == 0          ? "only the first " + noun
              : first == size - 1 ? "only the last " + noun
                                  : fmt::format("only {} {}", noun, first);
    } else if (parities[0] != parities[1]) {
      where = fmt::format("only each {} {}", parities[0] ? "even" : "odd", noun);
    } else if (first > 0 || last < size - 1) {
      where = fmt::format("only from {} {} to {}", noun, first, last);
    } else {
      continue;
    }
    parts.push_back(fmt::format("{} (of {}, {})", where, size, size % 2 == 0 ? "even" : "odd"));
  }
  if (parts.empty()) parts.emplace_back(count_ == shape.elements() ? "every element" : "scattered");

  for (const auto& [count, trait] : {std::pair{got_nan_, "each is NaN"},
                                     {got_zero_, "each is 0"},
                                     {wanted_special_, "only where NaN or an infinity is due"},
                                     {close_, "each is within 1%"}}) {
    if (count == count_) parts.emplace_back(trait);
  }
  return join(parts, "; ");
}

}  // namespace lockstep::fuzz
