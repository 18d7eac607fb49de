#include "fuzz/check/group_sums.h"

#include <algorithm>
#include <utility>

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

constexpr std::int64_t tile = 32;

std::string stretch_text(std::int64_t first, std::int64_t length, std::int64_t size, int axis,
                         int from_end) {
  const std::string noun = from_end == 1 ? "column" : from_end == 2 ? "row" : "slice";
  const std::string of_axis = from_end > 2 ? fmt::format(" of axis {}", axis) : "";
  const char* end = first == 0 ? "first" : first + length == size ? "last" : nullptr;
  if (length == 1)
    return (end ? fmt::format("the {} {}", end, noun) : fmt::format("{} {}", noun, first)) +
           of_axis;
  return end ? fmt::format("the {} {} {}s", end, length, noun)
             : fmt::format("{}s {} to {}", noun, first, first + length - 1);
}

}  // namespace

Groups::Groups(const Shape& shape) : sizes_(shape.padded_to(std::max(shape.rank(), 2)).dims()) {
  const std::size_t rank = sizes_.size();
  const auto along = [&](std::size_t axis, std::int64_t length) {
    Dims block = sizes_;
    block[axis] = std::min(length, block[axis]);
    return block;
  };
  add_cut(sizes_);
  for (std::size_t axis = 0; axis < rank; ++axis) add_cut(along(axis, 1));
  for (const std::size_t axis : {rank - 2, rank - 1}) add_cut(along(axis, tile));
  Dims block(rank, 1);
  block.back() = sizes_.back();
  add_cut(block);
  for (const std::size_t axis : {rank - 2, rank - 1}) block[axis] = std::min(tile, sizes_[axis]);
  add_cut(block);
}

void Groups::add_cut(const Dims& block) {
  // The test of each element serves for smaller groups.
  constexpr std::int64_t smallest = 8;
  if (!cuts_.empty() &&
      (Shape(block).elements() < smallest || std::ranges::count(cuts_, block, &Cut::block) > 0))
    return;
  std::vector<std::size_t> starts{0};
  std::size_t groups = 1;
  for (std::size_t axis = 0; axis < sizes_.size(); ++axis) {
    const auto blocks = static_cast<std::size_t>(ceil_div(sizes_[axis], block[axis]));
    const std::int64_t places = axis + 1 < sizes_.size() ? sizes_[axis] : 1;
    std::vector<std::size_t> finer;
    for (const std::size_t start : starts) {
      for (std::int64_t at = 0; at < places; ++at)
        finer.push_back(start * blocks + at / block[axis]);
    }
    starts = std::move(finer);
    groups *= blocks;
  }
  cuts_.push_back({block, std::exchange(count_, count_ + groups), std::move(starts)});
}

std::vector<GroupSum> Groups::sums_of(std::span<const float> errors,
                                      std::span<const float> signals) const {
  std::vector<GroupSum> sums(count_);
  const std::int64_t width = sizes_.back();
  std::vector<GroupSum> elements(width);
  std::vector<GroupSum> tiles(ceil_div(width, tile));
  const auto add = [](GroupSum& to, const GroupSum& more) {
    to = {to.gain + more.gain, to.squares + more.squares};
  };
  for (std::size_t row = 0; row * width < errors.size(); ++row) {
    for (std::int64_t i = 0; i < width; ++i) {
      const double error = errors[row * width + i];
      elements[i] = {error * signals[row * width + i], error * error};
    }
    GroupSum whole;
    for (std::int64_t first = 0; first < width; first += tile) {
      GroupSum part;
      for (std::int64_t i = first; i < std::min(first + tile, width); ++i) add(part, elements[i]);
      add(whole, tiles[first / tile] = part);
    }
    for (const Cut& cut : cuts_) {
      const std::int64_t columns = cut.block.back();
      const auto parts = columns == width ? std::span(&whole, 1)
                         : columns == 1   ? std::span(elements)
                                          : tiles;
      GroupSum* into = &sums[cut.first_group + cut.starts[row]];
      for (std::size_t i = 0; i < parts.size(); ++i) add(into[i], parts[i]);
    }
  }
  return sums;
}

std::string Groups::describe(std::size_t group) const {
  const Cut& cut = *std::prev(std::ranges::upper_bound(cuts_, group, {}, &Cut::first_group));
  auto rest = static_cast<std::int64_t>(group - cut.first_group);
  std::vector<std::string> parts;
  const int rank = static_cast<int>(sizes_.size());
  for (int axis = rank - 1; axis >= 0; --axis) {
    const std::int64_t blocks = ceil_div(sizes_[axis], cut.block[axis]);
    const std::int64_t first = rest % blocks * cut.block[axis];
    rest /= blocks;
    if (blocks > 1) {
      parts.push_back(stretch_text(first, std::min(cut.block[axis], sizes_[axis] - first),
                                   sizes_[axis], axis, rank - axis));
    }
  }
  return join(parts, " of ");
}

}  // namespace lockstep::fuzz
