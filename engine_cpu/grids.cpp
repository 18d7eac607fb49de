#include "engine_cpu/grids.h"

#include <cmath>

namespace lockstep::cpu {

std::optional<GridLinks> grid_links(const Chain& chain, std::size_t first,
                                    std::span<const std::size_t> last_readers) {
  using Kind = Chain::Source::Kind;
  std::size_t next = first;
  // Takes the next link if it is that op, of the link before alone and perhaps a number.
  const auto take = [&](std::string_view op, DType dtype) -> const Chain::Link* {
    if (next == chain.links.size()) return nullptr;
    const Chain::Link& link = chain.links[next];
    const Chain::Source& x = link.sources.front();
    const bool follows =
        next == first || (x.kind == Kind::link && x.index + 1 == static_cast<int>(next) &&
                          last_readers[next - 1] == next);
    if (link.op->name != op || link.dtype != dtype || !follows ||
        (link.sources.size() > 1 && link.sources[1].kind != Kind::number))
      return nullptr;
    ++next;
    return &link;
  };
  const auto number_in = [](const Chain::Link* link) {
    return link == nullptr ? 0 : link->sources[1].number;
  };

  const Chain::Link* divides = take("div", DType::float32);
  if (divides == nullptr || take("round", DType::float32) == nullptr) return std::nullopt;
  const Chain::Link* shifts = take("add", DType::float32);
  const Chain::Link* clips = take("clip", DType::float32);
  if (clips == nullptr || take("cast", DType::int32) == nullptr) return std::nullopt;
  // Within these bounds, the cast need not saturate.
  const auto [low, high] = parameters_of(*clips);
  if (!(std::abs(low) <= 0x1p24 && std::abs(high) <= 0x1p24)) return std::nullopt;
  GridLinks found{{static_cast<float>(number_in(divides)), static_cast<float>(number_in(shifts)),
                   static_cast<float>(low), static_cast<float>(high)},
                  next};

  const Chain::Link* shifts_back = take("sub", DType::int32);
  const Chain::Link* scales =
      take("cast", DType::float32) == nullptr ? nullptr : take("mul", DType::float32);
  if (scales == nullptr) return found;
  found.grid.zero_back = static_cast<std::int32_t>(number_in(shifts_back));
  found.grid.scale_back = static_cast<float>(number_in(scales));
  return GridLinks{found.grid, next, true};
}

}  // namespace lockstep::cpu
