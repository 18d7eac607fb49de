// A study's searches among the nodes, in as few runs as will do.

#include <cmath>
#include <queue>

#include "fuzz/precision/study.h"

namespace lockstep::fuzz {
namespace {

struct Group {
  double effect;
  std::size_t first;
  std::size_t size;

  auto operator<=>(const Group&) const = default;
};

void share_out(double effect, std::span<const double> added_errors, std::span<double> shares) {
  double all = 0;
  for (const double error : added_errors) all = std::hypot(all, error);
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const double share = all == 0             ? 1 / std::sqrt(shares.size())
                         : std::isfinite(all) ? added_errors[i] / all
                                              : static_cast<double>(std::isinf(added_errors[i]));
    shares[i] = share == 0 ? 0 : share * effect;
  }
}

}  // namespace

std::vector<double> effects_of(std::span<const int> nodes, std::span<const double> added_errors,
                               const MeasureEffect& measure) {
  std::vector<double> effects(nodes.size());
  std::priority_queue<Group> groups;
  std::size_t runs = 0;
  const auto measure_group = [&](std::size_t first, std::size_t size) {
    ++runs;
    const double effect = measure(nodes.subspan(first, size));
    if (size == 1) effects[first] = effect;
    if (size > 1) groups.push({effect, first, size});
  };
  // Three quarters of the runs are left for splitting.
  const std::size_t size = nodes.size() <= most_runs ? 1 : 4 * nodes.size() / most_runs + 1;
  for (std::size_t first = 0; first < nodes.size(); first += size)
    measure_group(first, std::min(size, nodes.size() - first));

  while (!groups.empty()) {
    const Group group = groups.top();
    groups.pop();
    if (runs < most_runs && group.effect > 0) {
      measure_group(group.first, group.size / 2);
      measure_group(group.first + group.size / 2, group.size - group.size / 2);
    } else {
      share_out(group.effect, added_errors.subspan(group.first, group.size),
                std::span(effects).subspan(group.first, group.size));
    }
  }
  return effects;
}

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
