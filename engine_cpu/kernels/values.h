#pragma once

// Rules for single values, which several families share.

#include <cmath>
#include <concepts>
#include <cstdint>

namespace lockstep::cpu {

/// `int32` arithmetic is done on this type, since it must wrap.
using Wrapping = std::uint32_t;

/// These let a NaN win, whichever side it is on.
constexpr auto smaller = [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; };
constexpr auto larger = [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; };

/// Whether a later value takes the place of the first extreme so far. NaN is the most extreme.
template <class Better>
bool displaces(auto later, auto best) {
  return !std::isnan(best) && (std::isnan(later) || Better{}(later, best));
}

}  // namespace lockstep::cpu
