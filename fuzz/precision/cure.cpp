#include "fuzz/precision/cure.h"

#include "fuzz/precision/effects.h"

namespace lockstep::fuzz {

NodeSet find_cure(const std::vector<int>& ranked, std::size_t node_count, const Holds& holds) {
  const auto all_but = [&](std::span<const int> kept) {
    NodeSet narrow(node_count);
    for (const int node : ranked) narrow[node] = true;
    for (const int node : kept) narrow[node] = false;
    return narrow;
  };
  const auto is_enough = [&](std::size_t count) {
    return holds(all_but(std::span(ranked).first(count)));
  };

  // Few are mostly enough, so the count doubles before it is bisected.
  std::size_t least = 0;
  std::size_t enough = 0;
  while (enough < ranked.size() && !is_enough(enough)) {
    least = enough + 1;
    enough = std::min(2 * enough + 1, ranked.size());
  }
  while (least < enough) {
    const std::size_t middle = (least + enough) / 2;
    is_enough(middle) ? enough = middle : least = middle + 1;
  }

  // The least likely go first, in groups while that works. Errors may cancel, so once a node has
  // gone, each other is tried again.
  std::vector<int> kept(ranked.rend() - static_cast<std::ptrdiff_t>(enough), ranked.rend());
  const std::size_t smallest = kept.size() / most_runs + 1;
  for (std::size_t needed = 0, group = smallest; needed < kept.size();) {
    const std::size_t tried = std::min(group, kept.size());
    const std::span<const int> rest = std::span(kept).subspan(tried);
    if (holds(all_but(rest))) {
      kept = {rest.begin(), rest.end()};
      needed = 0;
      group *= 2;
    } else if (std::exchange(group, smallest) == smallest) {
      std::ranges::rotate(kept, kept.begin() + static_cast<std::ptrdiff_t>(tried));
      needed += tried;
    }
  }
  return all_but(kept);
}

}  // namespace lockstep::fuzz
