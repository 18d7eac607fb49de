#pragma once

#include "common/ops/chain.h"
#include "engine_cpu/vector/routines.h"

namespace lockstep::cpu {

/// Links that quantise a float, and perhaps dequantise it again. A quantised model has them around
/// every op, so they have a routine of their own, which gives the same bits.
struct GridLinks {
  Grid grid;
  std::size_t end;
  bool dequantises = false;
};

/// Those from the link `first` on, if any. `last_readers` has an entry for each link.
std::optional<GridLinks> grid_links(const Chain& chain, std::size_t first,
                                    std::span<const std::size_t> last_readers);

}  // namespace lockstep::cpu
