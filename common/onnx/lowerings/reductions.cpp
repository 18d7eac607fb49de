#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

using Reducer = std::function<Wire(const Wire&, const ReduceOptions&)>;

Lowering reduction(const Reducer& reduce) {
  return [=](const Site& n) {
    const Dims axes = n.integers_from("axes", 1).value_or(Dims());
    const bool takes_all = axes.empty() && !n.flag("noop_with_empty_axes");
    return reduce(n[0], {takes_all ? last_axes(n[0], 0) : axes, n.flag("keepdims", true)});
  };
}

/// For what is computed in floats, whatever the type.
Reducer in_floats(const Reducer& reduce) {
  return [=](const Wire& x, const ReduceOptions& options) {
    if (x.is_float()) return reduce(x, options);
    guard_against_halves(x);
    return converted(reduce(as_float(x), options), x.type);
  };
}

Wire total(const Wire& x, const ReduceOptions& options) { return exact("sum", {x}, options); }

/// Wide integers are multiplied in pairs, since only such a product can be checked in integers.
Wire product_over(const Wire& x, const ReduceOptions& options) {
  if (x.is_float() || x.type == ElementType::int32 || x.builder->is_literal() ||
      x.shape().elements() == 0)
    return exact("prod", {x}, options);
  const Dims axes = options.axes.value_or(last_axes(x, 0));
  Wire y = where(reduced("any", binary("equal", x, 0), axes), x.like(0), x);
  for (const std::int64_t axis : axes) {
    while (y.size(axis) > 1) {
      y = padded(y, y.resolved(axis), {0, y.size(axis) % 2}, 1);
      const std::int64_t half = y.size(axis) / 2;
      y = exact("mul", {part(y, axis, 0, half), part(y, axis, half, half)});
    }
  }
  return y("prod", options);
}

Wire mean_over(const Wire& x, const ReduceOptions& options) {
  if (x.is_float()) return x("mean", options);
  const std::int64_t results = std::max<std::int64_t>(x("sum", options).shape().elements(), 1);
  const std::int64_t terms = x.shape().elements() / results;
  const Wire count = x.like(static_cast<double>(terms));
  if (x.builder->is_literal() || terms == 0) return quotient(total(x, options), count);
  // Each term is divided first, since a mean may fit where the sum does not.
  const Wire rests = total(truncated_remainder(x.as(ElementType::int64), count), options);
  const Wire floored = quotient(x, count)("sum", options) + binary("floor_div", rests, count);
  return where(binary("logical_and", floored<0, binary("mod", rests, count)> 0), floored + 1,
               floored);
}

/// Rounded down. It is found bit by bit, since a GPU's root may be a little low.
Wire integer_root(const Wire& square) {
  Wire root = square.like(0);
  for (int bit = 1 << 15; bit > 0; bit /= 2) {
    const Wire next = root + bit;
    root = where(binary("floor_div", square, next) < next, root, next);
  }
  return root;
}

Wire l2_norm_over(const Wire& x, const ReduceOptions& options) {
  if (x.is_float() || x.builder->is_literal()) {
    return in_floats([](const Wire& y, const ReduceOptions& over) {
      return total(y("square"), over)("sqrt");
    })(x, options);
  }
  return integer_root(total(exact("square", {x.as(ElementType::int64)}), options)).as(x.type);
}

Wire log_sum_exp_over(const Wire& x, const ReduceOptions& options) {
  if (!x.is_float()) guard_fits_float(x);
  return in_floats([](const Wire& y, const ReduceOptions& over) { return y("logsumexp", over); })(
      x, options);
}

Reducer extreme(bool is_max) {
  return [=](const Wire& x, const ReduceOptions& options) {
    if (x.type == ElementType::boolean) return x(is_max ? "any" : "all", options);
    if (x.shape().elements() > 0) return x(is_max ? "max" : "min", options);
    const auto [least, greatest] =
        x.is_float() ? std::array{-infinity, infinity} : range_of(x.type);
    return expanded(x.like(is_max ? least : greatest), x("sum", options).shape());
  };
}

Lowering position(const char* name) {
  return [=](const Site& n) {
    const ArgOptions options{n.integer("axis", 0), n.flag("keepdims", true)};
    if (!n.flag("select_last_index")) return n[0](name, options).as(ElementType::int64);
    const Wire backwards = n[0]("reverse", ReverseOptions{Dims{options.axis}});
    return n[0].size(options.axis) - 1 - backwards(name, options).as(ElementType::int64);
  };
}

CumsumOptions scan_options(const Site& n) {
  return {integers_of(reshaped(n[1], {1}))[0], n.flag("exclusive"), n.flag("reverse")};
}

/// Hillis and Steele's scan.
Wire lower_cum_prod(const Site& n) {
  const CumsumOptions scan = scan_options(n);
  const auto shifted = [&](const Wire& x, std::int64_t by) {
    return padded(x, x.resolved(scan.axis), scan.reverse ? Pair{-by, by} : Pair{by, -by}, 1);
  };
  const std::int64_t length = n[0].size(scan.axis);
  Wire x = scan.exclusive && length > 0 ? shifted(n[0], 1) : n[0];
  for (std::int64_t span = 1; span < length; span *= 2) x = exact("mul", {x, shifted(x, span)});
  // In order, a product that has overflowed meets a later zero, which the scan may take first.
  if (!n.builder.is_literal() || !x.is_float() || length == 0) return x;
  const Wire has_overflowed =
      held_as(shifted(x, 1)("is_finite")("logical_not"), ElementType::float32)(
          "cumsum", CumsumOptions{scan.axis, false, scan.reverse}) > 0;
  return n.builder.either(x, where(has_overflowed, x * infinity, x));
}

}  // namespace

void add_reductions(Lowerings& table) {
  using Options = const ReduceOptions&;
  table["ReduceSum"] = reduction(total);
  table["ReduceProd"] = reduction(product_over);
  table["ReduceMax"] = reduction(extreme(true));
  table["ReduceMin"] = reduction(extreme(false));
  table["ReduceL1"] =
      reduction([](const Wire& x, Options o) { return total(exact("abs", {x}), o); });
  table["ReduceSumSquare"] =
      reduction([](const Wire& x, Options o) { return total(exact("square", {x}), o); });
  table["ReduceMean"] = reduction(mean_over);
  table["ReduceL2"] = reduction(l2_norm_over);
  table["ReduceLogSum"] =
      reduction(in_floats([](const Wire& x, Options o) { return total(x, o)("log"); }));
  table["ReduceLogSumExp"] = reduction(log_sum_exp_over);
  table["ArgMax"] = position("argmax");
  table["ArgMin"] = position("argmin");
  table["CumSum"] = [](const Site& n) { return exact("cumsum", {n[0]}, scan_options(n)); };
  table["CumProd"] = lower_cum_prod;
}

}  // namespace lockstep::lowering
