#include "common/compile/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "common/base/numeric.h"

namespace lockstep {
namespace {

std::int64_t in_lines(std::int64_t bytes) { return ceil_div(bytes, 64) * 64; }

/// Hands out the smallest gap that fits, or else grows.
class Gaps {
 public:
  explicit Gaps(std::int64_t start) : end_(start) {}

  std::int64_t take(std::int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    const std::int64_t offset = joined_with_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    const std::int64_t end = offset + bytes + remove(offset + bytes);
    offset = joined_with_gap_before(offset);
    add(offset, end - offset);
  }

  std::int64_t end() const { return end_; }

 private:
  void add(std::int64_t offset, std::int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }
  /// Gives the size of the gap that started there, or 0.
  std::int64_t remove(std::int64_t offset) {
    const auto gap = by_offset_.extract(offset);
    if (gap) by_size_.erase({gap.mapped(), offset});
    return gap ? gap.mapped() : 0;
  }
  std::int64_t joined_with_gap_before(std::int64_t offset) {
    const auto after = by_offset_.lower_bound(offset);
    if (after == by_offset_.begin()) return offset;
    const auto [start, bytes] = *std::prev(after);
    return start + bytes == offset ? offset - remove(start) : offset;
  }

  std::int64_t end_;
  std::map<std::int64_t, std::int64_t> by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
};

/// Largest first, each as low as it goes. That packs well, but takes quadratic time.
void place_by_size(const std::vector<Lifetime>& all, const std::vector<std::size_t>& chosen,
                   Arena& arena) {
  std::multimap<std::int64_t, const Lifetime*> placed;
  for (const std::size_t i : chosen) {
    const std::int64_t bytes = in_lines(all[i].bytes);
    std::int64_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (start >= offset + bytes) break;
      if (other->first <= all[i].last && all[i].first <= other->last)
        offset = std::max(offset, start + in_lines(other->bytes));
    }
    placed.emplace(arena.offsets[i] = offset, &all[i]);
    arena.bytes = std::max(arena.bytes, offset + bytes);
  }
}

/// In the order of time, above all that is placed already.
void place_in_order(const std::vector<Lifetime>& all, const std::vector<std::size_t>& chosen,
                    Arena& arena) {
  Gaps gaps(arena.bytes);
  std::multimap<int, std::size_t> live;
  for (const std::size_t i : chosen) {
    for (; !live.empty() && live.begin()->first < all[i].first; live.erase(live.begin()))
      gaps.give_back(arena.offsets[live.begin()->second],
                     in_lines(all[live.begin()->second].bytes));
    arena.offsets[i] = gaps.take(in_lines(all[i].bytes));
    live.emplace(all[i].last, i);
  }
  arena.bytes = gaps.end();
}

}  // namespace

Arena plan_arena(const std::vector<Lifetime>& lifetimes) {
  constexpr std::size_t most_by_size = 512;
  std::vector<std::size_t> largest(lifetimes.size());
  std::iota(largest.begin(), largest.end(), 0);
  std::ranges::stable_sort(largest, std::greater(),
                           [&](std::size_t i) { return lifetimes[i].bytes; });
  std::vector<std::size_t> rest(largest.begin() + std::min(largest.size(), most_by_size),
                                largest.end());
  largest.resize(largest.size() - rest.size());
  std::ranges::sort(rest);

  Arena arena{std::vector<std::int64_t>(lifetimes.size())};
  place_by_size(lifetimes, largest, arena);
  place_in_order(lifetimes, rest, arena);
  std::int64_t apart = 0;
  for (const Lifetime& lifetime : lifetimes) apart += in_lines(lifetime.bytes);
  arena.is_shared = arena.bytes < apart;
  return arena;
}

}  // namespace lockstep
