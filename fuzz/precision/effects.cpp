#include "fuzz/precision/effects.h"

#include <cmath>
#include <queue>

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

}  // namespace lockstep::fuzz
