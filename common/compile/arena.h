#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

/// Memory that is needed from one step up to and with another.
struct Lifetime {
  std::int64_t bytes;
  int first;
  int last;
};

struct Arena {
  /// For each lifetime. All are multiples of a cache line.
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
  /// Whether any memory serves twice.
  bool is_shared = false;
};

/// Places lifetimes, given in the order of their first steps, so that none meets another.
Arena plan_arena(const std::vector<Lifetime>& lifetimes);

}  // namespace lockstep
