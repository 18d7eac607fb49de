#include "common/base/numeric.h"
#include "common/onnx/lowerings/windows.h"

namespace lockstep::lowering {
namespace {

/// The cells that `ceil_mode` adds after an axis. No window may start beyond the image.
std::int64_t overhang(const Site& n, const Reach& axis) {
  if (!n.flag("ceil_mode")) return 0;
  if (auto_pad_of(n) != "NOTSET" && !n.builder.reads_otherwise(Ambiguity::ceil_under_auto_pad))
    return 0;
  const std::int64_t whole = axis.size + axis.before + axis.after;
  const std::int64_t last =
      ceil_div(std::max<std::int64_t>(whole - axis.span(), 0), axis.stride) * axis.stride;
  const bool is_kept = last < axis.size + axis.before ||
                       (n.opset < 22 && n.builder.reads_otherwise(Ambiguity::last_window));
  return is_kept ? last + axis.span() - whole : 0;
}

std::vector<Reach> pool_reaches(const Site& n) {
  std::vector<Reach> axes = reaches_of(n, n[0], n.integers("kernel_shape"));
  for (Reach& axis : axes) axis.after += overhang(n, axis);
  return axes;
}

/// A pool of three axes is one of the last two, and then one of the first.
template <class Options>
Wire pooled(std::string_view name, const Wire& whole, std::vector<Reach> axes, Options options) {
  const Wire x = without_cuts(whole, axes);
  if (axes.size() == 1)
    return without_axis(pooled(name, with_axis(x, 2), {{}, axes[0]}, options), 2);
  for (int i = 0; i < std::ssize(axes); ++i) {
    Reach& axis = axes[i];
    const std::int64_t beyond = axis.outputs() - ceil_div(axis.size + axis.before, axis.stride);
    if (!x.builder->is_literal() || beyond <= 0 || axis.after == 0) continue;
    // By one interpretation, there are last windows with nothing in them.
    axis.after = std::max<std::int64_t>(axis.after - beyond * axis.stride, 0);
    return padded(pooled(name, x, axes, options), 2 + i, {0, beyond}, NAN);
  }
  if (axes.size() == 2) {
    options.window = {axes[0].taps, axes[1].taps};
    return x(name, with_window(options, axes[0], axes[1]));
  }
  const Shape in = x.shape();
  const Wire planes =
      pooled(name, reshaped(x, {in[0], in[1] * in[2], in[3], in[4]}), {axes[1], axes[2]}, options);
  const Wire y =
      pooled(name, reshaped(planes, {in[0], in[1], in[2], planes.size(2) * planes.size(3)}),
             {axes[0], {}}, options);
  return reshaped(y, {in[0], in[1], y.size(2), planes.size(2), planes.size(3)});
}

/// For each axis of the window, the coordinate of each window's first maximum.
Wires coordinates_of_maxima(const Wire& x, const std::vector<Reach>& axes) {
  if (axes.size() == 3) {
    const Shape in = x.shape();
    const Wire planes = reshaped(x, {in[0], in[1] * in[2], in[3], in[4]});
    const Wire maxima = pooled("max_pool", planes, {axes[1], axes[2]}, PoolOptions{});
    const Dims by_depth{in[0], in[1], in[2], maxima.size(2) * maxima.size(3)};
    Wires found{coordinates_of_maxima(reshaped(maxima, by_depth), {axes[0], {}})[0]};
    for (const Wire& each : coordinates_of_maxima(planes, {axes[1], axes[2]}))
      found.push_back(op("gather_elements", {reshaped(each, by_depth), found[0]}, AxisOptions{2}));
    for (Wire& each : found)
      each = reshaped(each, {in[0], in[1], each.size(2), maxima.size(2), maxima.size(3)});
    return found;
  }
  const Wire taps = pooled("max_pool_positions", x, axes, PoolOptions{});
  const auto coordinate = [&](const Reach& axis, int at, const Wire& tap) {
    return iota(x, taps.size(at), at, x.rank()) * axis.stride + tap * axis.dilation - axis.before;
  };
  const Reach& across = axes.back();
  const Wire column = coordinate(across, x.rank() - 1, binary("mod", taps, across.taps));
  if (axes.size() == 1) return {column};
  return {coordinate(axes[0], 2, binary("floor_div", taps, across.taps)), column};
}

/// The place in all of x of each window's first maximum.
Wire places_of_maxima(const Site& n, const Wire& x, const std::vector<Reach>& axes) {
  const Wires coordinates = coordinates_of_maxima(x, axes);
  Wire place = iota(x, x.size(0), 0, x.rank()) * x.size(1) + iota(x, x.size(1), 1, x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = n.flag("storage_order") ? axes.size() - 1 - i : i;
    place = place * axes[axis].size + coordinates[axis];
  }
  return place;
}

Results lower_max_pool(const Site& n) {
  const std::vector<Reach> axes = pool_reaches(n);
  const Wire x = as_float(n[0]);
  const Wire maxima = held_as(pooled("max_pool", x, axes, PoolOptions{}), n[0].type);
  return {maxima, n.results > 1 ? places_of_maxima(n, x, axes) : Wire()};
}

Wire lower_average_pool(const Site& n) {
  std::vector<Reach> axes = reaches_of(n, n[0], n.integers("kernel_shape"));
  const auto hangs_over = [&](const Reach& axis) { return overhang(n, axis) > 0; };
  const bool counts_pads = n.flag("count_include_pad");
  if (!counts_pads || std::ranges::none_of(axes, hangs_over) ||
      (n.opset < 19 && n.builder.reads_otherwise(Ambiguity::counted_overhang)))
    return pooled("avg_pool", n[0], pool_reaches(n), AvgPoolOptions{.count_padding = counts_pads});
  // The pads count and the overhang does not, so the pads become zeros of the image.
  std::vector<Pair> pads(2);
  for (Reach& axis : axes) {
    pads.push_back({axis.before, axis.after});
    axis.after = overhang(n, axis);
    axis.before = 0;
  }
  return pooled("avg_pool", padded(n[0], pads), axes, AvgPoolOptions{});
}

Wire lp_norm(const Site& n, const std::function<Wire(const Wire&)>& sum) {
  const auto p = static_cast<double>(n.integer("p", 2));
  return binary("pow", sum(binary("pow", n[0]("abs"), p)), 1 / p);
}

Wire lower_lp_pool(const Site& n) {
  return lp_norm(n, [&](const Wire& powers) {
    return pooled("avg_pool", powers, pool_reaches(n), AvgPoolOptions{.count_padding = true}) *
           Shape(n.integers("kernel_shape")).elements();
  });
}

Wire lower_max_unpool(const Site& n) {
  Dims shape{n[0].size(0), n[0].size(1)};
  for (const Reach& axis : stated_reaches(n, n[0], n.integers("kernel_shape")))
    shape.push_back((axis.size - 1) * axis.stride + axis.taps - axis.before - axis.after);
  if (n.optional(2) && n.builder.reads_otherwise(Ambiguity::unpooled_shape))
    shape = integers_of(n[2]);
  n.builder.guard(is_between(n[1], 0, static_cast<double>(Shape(shape).elements() - 1)),
                  "has an index out of range for " + to_string(Shape(shape)));
  const Wire zeros = expanded(n[0].like(0), {Shape(shape).elements()});
  Wire y = reshaped(
      op("scatter_elements", {zeros, reshaped(n[1], {-1}), reshaped(n[0], {-1})}, ScatterOptions{}),
      shape);
  if (!n.optional(2)) return y;
  const Shape wanted = integers_of(n[2]);
  return padded(y, collect<Pair>(last_axes(y, 0), [&](int axis) {
                  return Pair{0, wanted[axis] - shape[axis]};
                }));
}

}  // namespace

void add_pools(Lowerings& table) {
  table["MaxPool"] = lower_max_pool;
  table["AveragePool"] = lower_average_pool;
  table["LpPool"] = lower_lp_pool;
  table["MaxUnpool"] = lower_max_unpool;
  table["GlobalMaxPool"] = [](const Site& n) { return reduced("max", n[0], last_axes(n[0], 2)); };
  table["GlobalAveragePool"] = [](const Site& n) {
    return reduced("mean", n[0], last_axes(n[0], 2));
  };
  table["GlobalLpPool"] = [](const Site& n) {
    return lp_norm(n,
                   [](const Wire& powers) { return reduced("sum", powers, last_axes(powers, 2)); });
  };
}

}  // namespace lockstep::lowering
