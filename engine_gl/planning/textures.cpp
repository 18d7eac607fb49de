#include "engine_gl/planning/textures.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace lockstep::gl {
namespace {

/// One texture, which is as large as the largest of its guests.
class Host {
 public:
  explicit Host(const TextureNeed& need) : owner_(&need), least_texels_(need.texels) { add(need); }

  const TextureNeed& owner() const { return *owner_; }

  bool admits(const TextureNeed& need) const {
    // In a far wider texture, a tensor has too few rows for the squares in which fragments run.
    constexpr std::int64_t most_spare = 256;
    const bool grows = need.texels > owner_->texels;
    const TextureNeed& larger = grows ? need : *owner_;
    const bool is_as_wide =
        owner_->width == need.width || !(grows ? keeps_width_ : need.keeps_width);
    const auto later = guests_.upper_bound(need.last);
    return owner_->half == need.half && is_as_wide && !(grows && owner_->is_output) &&
           larger.texels <= most_spare * std::min(least_texels_, need.texels) &&
           (later == guests_.begin() || std::prev(later)->second < need.first);
  }

  /// What it would grow by, and then its size.
  std::pair<std::int64_t, std::int64_t> cost_of(const TextureNeed& need) const {
    return {std::max<std::int64_t>(need.texels - owner_->texels, 0), owner_->texels};
  }

  void add(const TextureNeed& need) {
    guests_[need.first] = need.last;
    if (need.texels > owner_->texels) owner_ = &need;
    least_texels_ = std::min(least_texels_, need.texels);
    keeps_width_ |= need.keeps_width;
  }

 private:
  const TextureNeed* owner_;
  std::int64_t least_texels_;
  bool keeps_width_ = false;
  /// The last draw of each, by its first.
  std::map<int, int> guests_;
};

struct Sharing {
  std::vector<std::size_t> owners;
  std::int64_t bytes = 0;
};

/// Takes the outputs first, and then the others by their `rank`. Each goes where it fits best.
Sharing share(const std::vector<TextureNeed>& needs, auto rank) {
  constexpr std::size_t most_tried = 256;
  std::vector<std::size_t> order(needs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return std::pair(!needs[i].is_output, rank(needs[i])); });

  std::vector<Host> hosts;
  std::vector<std::size_t> places(needs.size());
  for (const std::size_t i : order) {
    const TextureNeed& need = needs[i];
    std::size_t best = hosts.size();
    for (std::size_t at = best - std::min(best, most_tried); at < hosts.size(); ++at) {
      if (!need.is_output && hosts[at].admits(need) &&
          (best == hosts.size() || hosts[at].cost_of(need) < hosts[best].cost_of(need)))
        best = at;
    }
    if (best == hosts.size()) {
      hosts.emplace_back(need);
    } else {
      hosts[best].add(need);
    }
    places[i] = best;
  }

  Sharing sharing;
  for (const std::size_t at : places) sharing.owners.push_back(&hosts[at].owner() - needs.data());
  for (const Host& host : hosts)
    sharing.bytes += host.owner().texels * (host.owner().half ? 8 : 16);
  return sharing;
}

}  // namespace

// Neither order is the better one for every network.
std::vector<std::size_t> plan_textures(const std::vector<TextureNeed>& needs) {
  const Sharing by_size = share(needs, [](const TextureNeed& need) { return -need.texels; });
  const Sharing by_time = share(needs, [](const TextureNeed& need) { return need.first; });
  return by_time.bytes < by_size.bytes ? by_time.owners : by_size.owners;
}

}  // namespace lockstep::gl
