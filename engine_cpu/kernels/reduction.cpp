#include <numeric>
#include <valarray>

#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

// A reducer has the `Element` that it reads, and the `Total` that it keeps.

template <class T>
struct Sum {
  using Element = T;
  using Total = Accumulator<T>;
  static constexpr Total identity = 0;
  static Total fold(ConstVector<T> row) { return sum_of(row); }
  static Total combine(Total total, Total next) { return total + next; }
};

template <class T>
struct Product {
  using Element = T;
  using Total = T;
  static constexpr T identity = 1;
  static T fold(ConstVector<T> row) { return row.prod(); }
  static T combine(T total, T next) { return total * next; }
};

/// The largest or the smallest. On bools, that is `any` or `all`.
template <class T, bool Largest>
struct Extreme {
  using Element = T;
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static constexpr T identity = Largest ? lowest : highest;

  static T combine(T a, T b) { return Largest ? larger(a, b) : smaller(a, b); }
  static T fold(ConstVector<T> row) {
    if (Limits::has_quiet_NaN && row.isNaN().count() > 0) return Limits::quiet_NaN();
    return Largest ? row.maxCoeff() : row.minCoeff();
  }
};

/// Reduces the middle axis of [outer, length, inner]. Totals in float64 are divided by `divisor`
/// before they are rounded, so that the mean of equal values is that value.
template <class Reducer, class T = typename Reducer::Element>
void reduce_middle(Workspace& workspace, const T* x, T* result, std::int64_t outer,
                   std::int64_t length, std::int64_t inner, double divisor) {
  using Total = typename Reducer::Total;
  const auto finished = [=](Total total) -> T {
    if constexpr (std::same_as<Total, double>) return to_float(total / divisor);
    return total;
  };
  const int parts = workspace.shares_of(length, inner);
  if (outer == 1 && inner == 1 && parts > 1) {
    workspace.paths.took("reduce.split");
    std::valarray<Total> partial(parts);
    workspace.in_parallel(length, 1, [&](Share share) {
      partial[share.number] = Reducer::fold({x + share.first, share.size()});
    });
    *result = finished(
        std::accumulate(begin(partial), end(partial), Reducer::identity, Reducer::combine));
    return;
  }
  workspace.paths.took(inner == 1 ? Path("reduce.rows") : Path("reduce.columns"));
  workspace.in_parallel(outer * inner, length, [&](Share share) {
    std::array<Total, block_length> totals;
    for (std::int64_t at = share.first, count = 0; at < share.end; at += count) {
      count = std::min({inner - at % inner, share.end - at, block_length});
      const std::int64_t first = at / inner * length * inner + at % inner;
      if (inner == 1 && length > 0) {
        result[at] = finished(Reducer::fold({x + first, length}));
        continue;
      }
      std::fill_n(totals.begin(), count, Reducer::identity);
      for (std::int64_t i = 0; i < length; ++i) {
        const T* row = x + first + i * inner;
        for (std::int64_t j = 0; j < count; ++j) totals[j] = Reducer::combine(totals[j], row[j]);
      }
      std::transform(totals.begin(), totals.begin() + count, result + at, finished);
    }
  });
}

/// Reduces one run of neighbouring axes at a time, and leaves 1s in their places. The last run has
/// the divisor.
template <class Reducer, class T = typename Reducer::Element>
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
    reduce_middle<Reducer>(workspace, data<T>(x), data<T>(result), shape.elements(0, first),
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
    for_each_line(around, [&](std::int64_t first, std::int64_t line) {
      const auto at = [&](std::int64_t i) { return data<T>(x)[first + i * around.inner]; };
      std::int32_t best = 0;
      for (std::int32_t i = 1; i < around.length; ++i) {
        if (displaces<Better>(at(i), at(best))) best = i;
      }
      data<std::int32_t>(result)[line] = best;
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
  if (x.dtype == DType::float32) {
    accumulate(data<float>(x), data<float>(sums), around, options);
  } else {
    accumulate(data<Wrapping>(x), data<Wrapping>(sums), around, options);
  }
  return sums;
}

}  // namespace

Array sum(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_numbers<Sum<float>, Sum<Wrapping>>(workspace, x, axes);
}

Array max(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_numbers<Extreme<float, true>, Extreme<std::int32_t, true>>(workspace, x, axes);
}

Array mean(Workspace& workspace, const Array& x, AxisSet axes) {
  return reduce_and_divide<Sum<float>>(workspace, x, axes,
                                       static_cast<double>(reduced_count(x.shape, axes)));
}

void add_reduction_kernels(Kernels& kernels) {
  kernels["sum"] = reduction(sum);
  kernels["prod"] = reduction(reduce_numbers<Product<float>, Product<Wrapping>>);
  kernels["min"] = reduction(reduce_numbers<Extreme<float, false>, Extreme<std::int32_t, false>>);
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
