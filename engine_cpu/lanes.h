#pragma once

// Eigen array expressions as block functions.

#include <Eigen/Core>

#include <cmath>

#include "common/base/numeric.h"
#include "engine_cpu/blocks.h"

namespace lockstep::cpu {

template <class T>
using Vector = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>;
template <class T>
using ConstVector = Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>>;
using Floats = const ConstVector<float>&;
/// Up to a block of floats, on the stack.
using FloatBlock = Eigen::Array<float, Eigen::Dynamic, 1, Eigen::ColMajor, block_length, 1>;

/// `int32` arithmetic is done on this type, since it must wrap.
using Wrapping = std::uint32_t;

/// What a long sum of T is kept in: as a float, a running total of ones would stop at 2^24.
template <class T>
using Accumulator = std::conditional_t<std::same_as<T, float>, double, T>;

inline float as_element(double total) { return to_float(total); }
inline Wrapping as_element(Wrapping total) { return total; }

/// Eigen has no vector form of the cast to float64, but compilers vectorise this.
template <class Row, class Total = Accumulator<typename Row::Scalar>>
Total sum_of(const Row& row) {
  constexpr Eigen::Index width = 32;
  Total total = 0;
  Eigen::Index next = 0;
  if (row.size() >= width) {
    Eigen::Array<Total, width, 1> totals = Eigen::Array<Total, width, 1>::Zero();
    for (; next + width <= row.size(); next += width) {
      for (Eigen::Index lane = 0; lane < width; ++lane) totals[lane] += row[next + lane];
    }
    total = totals.sum();
  }
  for (; next < row.size(); ++next) total += row[next];
  return total;
}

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

BlockFunction unary(auto expression) { return lanes<float, float>(expression); }
BlockFunction binary(auto expression) { return lanes<float, float, float>(expression); }

/// For what Eigen has no accurate vector form of: `function` takes and returns plain values.
template <class Out, class... In>
BlockFunction each(auto function) {
  return [function](std::span<const void* const> operands, void* result, std::int64_t count) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      for (std::int64_t i = 0; i < count; ++i) {
        static_cast<Out*>(result)[i] = function(static_cast<const In*>(operands[I])[i]...);
      }
    }(std::index_sequence_for<In...>{});
  };
}

/// These let a NaN win, whichever side it is on.
constexpr auto smaller = [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; };
constexpr auto larger = [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; };

/// The same for Eigen's `binaryExpr` and `redux`, which vectorise it.
template <class T, bool Largest>
using ExtremeOf =
    std::conditional_t<Largest, Eigen::internal::scalar_max_op<T, T, Eigen::PropagateNaN>,
                       Eigen::internal::scalar_min_op<T, T, Eigen::PropagateNaN>>;

/// Whether a later value takes the place of the first extreme so far. NaN is the most extreme.
template <class Better>
bool displaces(auto later, auto best) {
  return !std::isnan(best) && (std::isnan(later) || Better{}(later, best));
}

/// `fast`, an Eigen expression of `x`, with `exact` in its place outside `low` to `high`. Eigen's
/// vectorised functions clamp their arguments, and so get special values and extremes wrong.
FloatBlock patched(const auto& x, const auto& fast, float low, float high, auto exact) {
  FloatBlock y = fast;
  const auto is_outside = [&](Eigen::Index i) {
    return static_cast<int>(!(x[i] >= low)) | static_cast<int>(x[i] > high);
  };
  // This loop has no branch, so it is vectorised; and mostly it finds nothing.
  int outside = 0;
  for (Eigen::Index i = 0; i < y.size(); ++i) outside |= is_outside(i);
  for (Eigen::Index i = 0; outside != 0 && i < y.size(); ++i) {
    if (is_outside(i)) y[i] = exact(x[i]);
  }
  return y;
}

inline FloatBlock precise_exp(const auto& x) {
  return patched(x, x.exp(), -87, 87, [](float v) { return std::exp(v); });
}

}  // namespace lockstep::cpu
