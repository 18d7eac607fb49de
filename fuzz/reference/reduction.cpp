#include <cfloat>
#include <numeric>

#include "fuzz/reference/families.h"
#include "fuzz/reference/lines.h"

namespace lockstep::fuzz {
namespace {

using Fold = std::function<Allowed(const Values&, DType)>;

/// Each element of the result is `fold` of the values that differ only on the reduced axes.
Expected reduce(const Operand& x, const ReduceOptions& options, const Fold& fold) {
  std::array<bool, Shape::max_rank> reduced{};
  reduced.fill(!options.axes);
  for (const std::int64_t axis : options.axes.value_or(Dims{})) {
    reduced.at(axis < 0 ? axis + x.rank() : axis) = true;
  }
  Index sizes;
  Index span;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced.at(axis) || options.keep_dims) sizes.push(reduced.at(axis) ? 1 : x.sizes[axis]);
    span.push(reduced.at(axis) ? x.sizes[axis] : 1);
  }
  const auto element = [=, &x](const Index& at) {
    Values values;
    for_each_index(span, [&](Index source) {
      for (int axis = 0, kept = 0; axis < x.rank(); ++axis) {
        if (!reduced.at(axis)) source[axis] = at[options.keep_dims ? axis : kept++];
      }
      values.push_back(x.at(source));
    });
    return fold(values, x.dtype);
  };
  return {sizes, x.dtype, element};
}

Reference reduction(const char* bound, const Fold& fold, Domain domain = {}) {
  const auto evaluate = [fold](const Operands& in, const ReduceOptions& options) {
    return reduce(in[0], options, fold);
  };
  return define_reference<ReduceOptions>(bound, evaluate, domain);
}

Allowed sum(const Values& values, DType dtype) {
  if (dtype == DType::int32) {
    std::int64_t total = 0;
    for (const double value : values) total += static_cast<std::int64_t>(value);
    return wrapped(total);
  }
  Sum total;
  total.add_all(values);
  return total.total();
}

Allowed mean(const Values& values, DType /*dtype*/) {
  Sum total;
  total.add_all(values);
  return total.mean(static_cast<double>(values.size()));
}

/// A product in any order. Between them, the orders meet every product of some of the factors.
Allowed float_product(const Values& values) {
  double log_of_large = 0;
  double log_of_small = 0;
  double sign = 1;
  long double magnitude = 1;
  bool whole = true;
  for (const double value : values) {
    if (std::isnan(value)) return value;
    (std::abs(value) > 1 ? log_of_large : log_of_small) += std::log(std::abs(value));
    sign *= std::copysign(1.0, value);
    magnitude *= std::abs(value);
    whole = whole && value == std::trunc(value);
  }
  if (whole && log_of_large < std::log(0x1p24)) return sign * static_cast<double>(magnitude);

  const double log_of_all = log_of_large + log_of_small;
  if (std::isnan(log_of_all)) return not_a_number;
  const double error = std::expm1(static_cast<double>(values.size()) * epsilon);
  const bool overflows = log_of_large + error > std::log(FLT_MAX);
  const bool underflows = log_of_small - error < std::log(FLT_MIN);
  const auto from_log = [&](double logarithm) {
    return std::isinf(logarithm) ? sign * std::exp(logarithm)
                                 : sign * std::exp(std::clamp(logarithm, -200.0, 200.0));
  };
  Allowed result = Allowed(from_log(log_of_all)).widened(2 * error / epsilon);
  if (overflows && log_of_small > -infinity) result.include(sign * infinity);
  if (underflows && std::isfinite(log_of_all)) {
    // A denormal on the way has lost any number of its bits.
    result.include(0);
    result.include(from_log(log_of_large + std::log(FLT_MIN) + error));
  }
  result.nan = overflows && underflows;
  return result;
}

Allowed product(const Values& values, DType dtype) {
  if (dtype == DType::float32) return float_product(values);
  return std::accumulate(values.begin(), values.end(), 1.0, [](double a, double b) {
    return wrapped(static_cast<std::int64_t>(a) * static_cast<std::int64_t>(b));
  });
}

Reference folding(double start, double (*combine)(double, double)) {
  return reduction(exact, [=](const Values& values, DType) {
    return std::accumulate(values.begin(), values.end(), start, combine);
  });
}

/// `direction` is 1 for the maximum, and -1 for the minimum.
Reference position(double direction) {
  const Fold first_extreme = [=](const Values& values, DType) {
    std::size_t best = 0;
    for (std::size_t i = 1; i < values.size(); ++i) {
      if (outranks(direction * values[i], direction * values[best])) best = i;
    }
    return static_cast<double>(best);
  };
  return define_reference<ArgOptions>(exact, [=](const Operands& in, const ArgOptions& options) {
    Expected expected = reduce(in[0], {Dims{options.axis}, options.keep_dims}, first_extreme);
    expected.dtype = DType::int32;
    return expected;
  });
}

Expected cumsum(const Operands& in, const CumsumOptions& options) {
  const DType dtype = in[0].dtype;
  const auto running_sums = [=](Values values) {
    if (options.reverse) std::ranges::reverse(values);
    if (options.exclusive) values.insert(values.begin(), 0);
    if (options.exclusive) values.pop_back();
    std::vector<Allowed> sums;
    Sum total;
    std::int64_t whole_total = 0;
    for (const double value : values) {
      total.add(value);
      if (dtype == DType::int32) whole_total += static_cast<std::int64_t>(value);
      sums.push_back(dtype == DType::int32 ? wrapped(whole_total) : total.total());
    }
    if (options.reverse) std::ranges::reverse(sums);
    return sums;
  };
  return {in[0].sizes, dtype, by_line(in[0], options.axis, options.axis, running_sums)};
}

}  // namespace

void add_reduction_references(References& references) {
  references["sum"] = reduction(a_sum, sum);
  references["prod"] = reduction("1 rounding for each factor, in any order", product, {-2, 2});
  references["min"] = folding(infinity, smaller);
  references["max"] = folding(-infinity, larger);
  references["mean"] = reduction("a sum, then a division", mean);
  references["logsumexp"] =
      reduction("that of max + log(sum(exp(x - max)))",
                [](const Values& values, DType) { return logsumexp(values); });
  references["any"] = folding(0, larger);
  references["all"] = folding(1, smaller);
  references["argmin"] = position(-1);
  references["argmax"] = position(1);
  references["cumsum"] = define_reference<CumsumOptions>(a_sum, cumsum);
}

}  // namespace lockstep::fuzz
