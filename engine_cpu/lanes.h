#pragma once

// Eigen array expressions as block functions.

#include <Eigen/Core>
#include <utility>

#include "engine_cpu/blocks.h"

namespace lockstep::cpu {

template <class T>
using Vector = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>;
template <class T>
using ConstVector = Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>>;
using Floats = ConstVector<float>;
/// Up to a block of floats, on the stack.
using FloatBlock = Eigen::Array<float, Eigen::Dynamic, 1, Eigen::ColMajor, block_length, 1>;

/// `int32` arithmetic is done on this type, since it must wrap.
using Wrapping = std::uint32_t;

/// `expression` takes an Eigen array for each of `In`, and returns an array expression of `Out`.
template <class Out, class... In>
BlockFunction lanes(auto expression) {
  return [expression](std::span<const void* const> operands, void* result, std::int64_t count) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      Vector<Out>(static_cast<Out*>(result), count) =
          expression(ConstVector<In>(static_cast<const In*>(operands[I]), count)...);
    }(std::index_sequence_for<In...>{});
  };
}

/// `fast`, an Eigen expression of `x`, with `exact` in its place outside `low` to `high`. Eigen's
/// vectorised functions clamp their arguments, and so get special values and extremes wrong.
FloatBlock patched(const auto& x, const auto& fast, float low, float high, auto exact) {
  FloatBlock y = fast;
  for (Eigen::Index i = 0; i < y.size(); ++i) {
    const float argument = x[i];
    if (!(argument >= low && argument <= high)) y[i] = exact(argument);
  }
  return y;
}

inline FloatBlock precise_exp(const auto& x) {
  return patched(x, x.exp(), -87, 87, [](float v) { return std::exp(v); });
}

}  // namespace lockstep::cpu
