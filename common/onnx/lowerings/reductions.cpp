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
    return x.is_float() ? reduce(x, options) : converted(reduce(as_float(x), options), x.type);
  };
}

Wire total(const Wire& x, const ReduceOptions& options) { return exact("sum", {x}, options); }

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
  table["ReduceProd"] = reduction([](const Wire& x, Options o) { return exact("prod", {x}, o); });
  table["ReduceMax"] = reduction(extreme(true));
  table["ReduceMin"] = reduction(extreme(false));
  table["ReduceL1"] =
      reduction([](const Wire& x, Options o) { return total(exact("abs", {x}), o); });
  table["ReduceSumSquare"] =
      reduction([](const Wire& x, Options o) { return total(exact("square", {x}), o); });
  table["ReduceMean"] = reduction([](const Wire& x, Options o) {
    if (x.is_float()) return x("mean", o);
    const Wire sum = total(x, o);
    const std::int64_t count =
        x.shape().elements() / std::max<std::int64_t>(sum.shape().elements(), 1);
    return quotient(sum, sum.like(static_cast<double>(count)));
  });
  table["ReduceL2"] =
      reduction(in_floats([](const Wire& x, Options o) { return total(x("square"), o)("sqrt"); }));
  table["ReduceLogSum"] =
      reduction(in_floats([](const Wire& x, Options o) { return total(x, o)("log"); }));
  table["ReduceLogSumExp"] =
      reduction(in_floats([](const Wire& x, Options o) { return x("logsumexp", o); }));
  table["ArgMax"] = position("argmax");
  table["ArgMin"] = position("argmin");
  table["CumSum"] = [](const Site& n) { return exact("cumsum", {n[0]}, scan_options(n)); };
  table["CumProd"] = lower_cum_prod;
}

}  // namespace lockstep::lowering
