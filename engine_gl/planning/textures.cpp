#include "engine_gl/planning/textures.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace lockstep::gl {
namespace {

struct Host {
  bool is_free(const TextureNeed& need) const {
    const auto later = guests.upper_bound(need.last);
    return later == guests.begin() || std::prev(later)->second < need.first;
  }

  std::size_t owner;
  /// The last draw of each, by its first.
  std::map<int, int> guests;
};

}  // namespace

std::vector<std::size_t> plan_textures(const std::vector<TextureNeed>& needs) {
  // In a far wider texture, a tensor has too few rows for the squares in which fragments run.
  constexpr std::int64_t most_spare = 256;
  constexpr std::size_t most_tried = 256;
  std::vector<std::size_t> by_size(needs.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t i) { return needs[i].texels; });

  std::vector<std::size_t> owners(needs.size());
  std::vector<Host> hosts;
  for (const std::size_t i : by_size) {
    const TextureNeed& need = needs[i];
    const auto tried = hosts.rbegin() + std::min(hosts.size(), most_tried);
    const auto fit = std::find_if(hosts.rbegin(), tried, [&](const Host& host) {
      const TextureNeed& owner = needs[host.owner];
      return owner.half == need.half && (!need.keeps_width || owner.width == need.width) &&
             owner.texels <= most_spare * need.texels && host.is_free(need);
    });
    Host& host = fit != tried ? *fit : hosts.emplace_back(Host{i});
    host.guests[need.first] = need.last;
    owners[i] = host.owner;
  }
  return owners;
}

}  // namespace lockstep::gl
