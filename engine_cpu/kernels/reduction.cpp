#include <numeric>

#include "common/base/numeric.h"
#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/kernels/values.h"

namespace lockstep::cpu {
namespace {

/// What a long sum of T is kept in: as a float, a running total of ones would stop at 2^24.
template <class T>
using Accumulator = std::conditional_t<std::same_as<T, float>, double, T>;

float as_element(double total) { return to_float(total); }
Wrapping as_element(Wrapping total) { return total; }

/// A reducer has the `Element` that it reads, and the `Total` that it keeps. These are plain loops,
/// for those that have no routines.
template <class Reducer, class T, class Sum = T>
struct Reduces {
  using Element = T;
  using Total = Sum;

  static Total of_row(const Routines& /*routines*/, const T* x, std::int64_t count) {
    return std::accumulate(x, x + count, Reducer::identity,
                           [](Total total, T next) { return Reducer::combine(total, next); });
  }
  static void of_columns(const Routines& /*routines*/, const T* x, std::int64_t rows,
                         std::int64_t step, std::span<Total> totals) {
    std::ranges::fill(totals, Reducer::identity);
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < totals.size(); ++j)
        totals[j] = Reducer::combine(totals[j], x[i * step + j]);
    }
  }
};

template <class T>
struct Adding : Reduces<Adding<T>, T, Accumulator<T>> {
  static constexpr Accumulator<T> identity = 0;
  static Accumulator<T> combine(Accumulator<T> total, Accumulator<T> next) { return total + next; }
};

struct AddingFloats : Adding<float> {
  static double of_row(const Routines& routines, const float* x, std::int64_t count) {
    return routines.sum(x, count);
  }
  static void of_columns(const Routines& routines, const float* x, std::int64_t rows,
                         std::int64_t step, std::span<double> totals) {
    routines.sum_columns({x, step}, rows, std::ssize(totals), nullptr, totals.data());
  }
};

template <class T>
struct Multiplying : Reduces<Multiplying<T>, T> {
  static constexpr T identity = 1;
  static T combine(T total, T next) { return total * next; }
};

/// The largest or the smallest. On bools, that is `any` or `all`.
template <class T, bool Largest>
struct Extreme : Reduces<Extreme<T, Largest>, T> {
  using Limits = std::numeric_limits<T>;
  static constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static constexpr T identity = Largest ? lowest : highest;

  static T combine(T a, T b) { return Largest ? larger(a, b) : smaller(a, b); }
};

template <bool Largest>
struct ExtremeFloat : Extreme<float, Largest> {
  static float of_row(const Routines& routines, const float* x, std::int64_t count) {
    return routines.extreme(x, count, Largest);
  }
  static void of_columns(const Routines& routines, const float* x, std::int64_t rows,
                         std::int64_t step, std::span<float> totals) {
    routines.sweep({.folding = Largest ? Folding::largest : Folding::smallest,
                    .x = x,
                    .rows = rows,
                    .row_step = step,
                    .columns = 1,
                    .y = totals.data(),
                    .pixels = 1,
                    .channels = std::ssize(totals)});
  }
};

/// Reduces the middle axis of [outer, length, inner]. Totals in float64 are divided by `divisor`
/// before they are rounded, so that the mean of equal values is that value.
template <class Reducer, class T = typename Reducer::Element>
void reduce_middle(Workspace& workspace, const Array& x, const Array& y, std::int64_t outer,
                   std::int64_t length, std::int64_t inner, double divisor) {
  using Total = typename Reducer::Total;
  const Routines& routines = workspace.routines;
  const auto finished = [=](Total total) -> T {
    if constexpr (std::same_as<Total, double>) return to_float(total / divisor);
    return total;
  };
  const auto fold = [=, &routines](std::int64_t first, std::int64_t rows, std::span<Total> totals) {
    if (rows == 0) return void(std::ranges::fill(totals, Reducer::identity));
    if (inner > 1) return Reducer::of_columns(routines, data<T>(x) + first, rows, inner, totals);
    totals[0] = Reducer::of_row(routines, data<T>(x) + first, rows);
  };
  if (const int parts = workspace.shares_of(length, inner);
      outer == 1 && inner <= block_length && parts > 1) {
    workspace.paths.took("reduce.split");
    const Array partial = workspace.scratch<Total>(parts, inner);
    workspace.in_parallel(length, inner, [=](Share share) {
      fold(share.first * inner, share.size(),
           std::span(data<Total>(partial) + share.number * inner, inner));
    });
    return workspace.run([=] {
      for (std::int64_t column = 0; column < inner; ++column) {
        Total total = Reducer::identity;
        for (int part = 0; part < parts; ++part)
          total = Reducer::combine(total, data<Total>(partial)[part * inner + column]);
        data<T>(y)[column] = finished(total);
      }
    });
  }
  workspace.paths.took(inner == 1 ? Path("reduce.rows") : Path("reduce.columns"));
  workspace.in_parallel(outer * inner, length, [=](Share share) {
    std::array<Total, block_length> totals;
    for (std::int64_t at = share.first, count = 0; at < share.end; at += count) {
      const auto [slab, column] = inner == 1 ? std::ldiv_t{at, 0} : std::ldiv(at, inner);
      count = std::min({inner - column, share.end - at, block_length});
      fold(slab * length * inner + column, length, std::span(totals).first(count));
      std::transform(totals.begin(), totals.begin() + count, data<T>(y) + at, finished);
    }
  });
}

/// Reduces one run of neighbouring axes at a time, and leaves 1s in their places. The last run has
/// the divisor.
template <class Reducer>
Array reduce_and_divide(Workspace& workspace, const Array& source, AxisSet axes, double divisor) {
  Array x = source;
  const int rank = x.shape.rank();
  for (int last = rank; last > 0; --last) {
    if (!axes[last - 1]) continue;
    int first = last;
    Shape shape = x.shape;
    for (; first > 0 && axes[first - 1]; axes.reset(first)) shape = shape.with(--first, 1);

    const Array result = workspace.allocate({shape, x.dtype});
    const std::int64_t inner = shape.elements(last, rank);
    if (result.storage)
      reduce_middle<Reducer>(workspace, x, result, shape.elements(0, first),
                             x.shape.elements(first, last), inner, axes.none() ? divisor : 1);
    x = result;
    last = first + 1;
  }
  return x;
}

template <class Reducer>
Array reduce(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_and_divide<Reducer>(workspace, x, axes, 1);
}

AxisSet axes_of(const Args& args) {
  return resolve_axes(args.options<ReduceOptions>().axes, args[0].shape.rank());
}

auto reduction(Array (*run)(Workspace&, const Array&, AxisSet)) {
  return [=](Workspace& workspace, const Args& args) {
    return run(workspace, args[0], axes_of(args)).as(args.result.shape);
  };
}

template <class OnFloats, class OnIntegers>
Array reduce_numbers(Workspace& workspace, const Array& x, AxisSet axes) {
  const auto run = x.dtype == DType::float32 ? reduce<OnFloats> : reduce<OnIntegers>;
  return run(workspace, x, axes);
}

/// Calls `visit(first, line)` for each line along an axis: the index of its first element, and its
/// number.
void for_each_line(const AroundAxis& around, auto visit) {
  for (std::int64_t slab = 0; slab < around.outer; ++slab) {
    for (std::int64_t i = 0; i < around.inner; ++i) {
      visit(slab * around.length * around.inner + i, slab * around.inner + i);
    }
  }
}

template <class Better>
Array position(Workspace& workspace, const Args& args) {
  const Array x = args[0];
  const AroundAxis around(x.shape, args.options<ArgOptions>().axis);
  Array result = workspace.allocate(args.result);
  with_element_type(x.dtype, [&]<class T>(T) {
    workspace.run([=] {
      for_each_line(around, [&](std::int64_t first, std::int64_t line) {
        const auto at = [&](std::int64_t i) { return data<T>(x)[first + i * around.inner]; };
        std::int32_t best = 0;
        for (std::int32_t i = 1; i < around.length; ++i) {
          if (displaces<Better>(at(i), at(best))) best = i;
        }
        data<std::int32_t>(result)[line] = best;
      });
    });
  });
  return result;
}

template <class T>
void accumulate(const T* x, T* sums, const AroundAxis& around, const CumsumOptions& options) {
  for_each_line(around, [&](std::int64_t first, std::int64_t /*line*/) {
    Accumulator<T> total = 0;
    for (std::int64_t i = 0; i < around.length; ++i) {
      const std::int64_t at = first + (options.reverse ? around.length - 1 - i : i) * around.inner;
      sums[at] = as_element(options.exclusive ? total : total + x[at]);
      total += x[at];
    }
  });
}

Array cumsum(Workspace& workspace, const Args& args) {
  const auto& options = args.options<CumsumOptions>();
  const Array x = args[0];
  const AroundAxis around(x.shape, options.axis);
  Array sums = workspace.allocate(args.result);
  workspace.run([=] {
    if (x.dtype == DType::float32) {
      accumulate(data(x), data(sums), around, options);
    } else {
      accumulate(data<Wrapping>(x), data<Wrapping>(sums), around, options);
    }
  });
  return sums;
}

}  // namespace

Array sum(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_numbers<AddingFloats, Adding<Wrapping>>(workspace, x, axes);
}

Array max(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_numbers<ExtremeFloat<true>, Extreme<std::int32_t, true>>(workspace, x, axes);
}

Array mean(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_and_divide<AddingFloats>(workspace, x, axes,
                                         static_cast<double>(reduced_count(x.shape, axes)));
}

void add_reduction_kernels(Kernels& kernels) {
  kernels["sum"] = reduction(sum);
  kernels["prod"] = reduction(reduce_numbers<Multiplying<float>, Multiplying<Wrapping>>);
  kernels["min"] = reduction(reduce_numbers<ExtremeFloat<false>, Extreme<std::int32_t, false>>);
  kernels["max"] = reduction(max);
  kernels["mean"] = reduction(mean);
  kernels["logsumexp"] = reduction(logsumexp);
  kernels["any"] = reduction(reduce<Extreme<bool, true>>);
  kernels["all"] = reduction(reduce<Extreme<bool, false>>);
  kernels["argmin"] = position<std::less<>>;
  kernels["argmax"] = position<std::greater<>>;
  kernels["cumsum"] = cumsum;
}

}  // namespace lockstep::cpu
