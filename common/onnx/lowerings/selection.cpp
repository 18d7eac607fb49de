// Ops whose operands' values decide the shape of their result. The import measures only that size,
// and the graph works out the values.

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

Wire counted(const Wire& flags) { return held_as(flags, ElementType::int64); }

/// The positions at which a vector of flags is true, in order.
Wire positions_of(const Wire& flags) {
  const std::int64_t count = flags.builder->measured(counted(flags)("sum", ReduceOptions{}));
  const Wire ranks = counted(flags)("cumsum", CumsumOptions{.exclusive = true});
  // The others all land in one spare cell.
  const Wire cells = where(flags, ranks, ranks.like(static_cast<double>(count)));
  const Wire found = op("scatter_elements",
                        {expanded(ranks.like(0), {count + 1}), cells, iota(flags, flags.size(0))},
                        ScatterOptions{});
  return part(found, 0, 0, count);
}

/// As [rank, count].
Wire coordinates_of(const Wire& flags) {
  const Shape shape = flags.shape();
  const Wire positions = positions_of(reshaped(flags, {shape.elements()}));
  const auto for_each_axis = [&](const std::function<std::int64_t(int)>& size) {
    return constant(flags, ElementType::int64, {shape.rank(), 1}, [&](std::int64_t axis) {
      return std::max<std::int64_t>(size(static_cast<int>(axis)), 1);
    });
  };
  const Wire strides =
      for_each_axis([&](int axis) { return shape.elements(axis + 1, shape.rank()); });
  return binary("mod", binary("floor_div", positions, strides),
                for_each_axis([&](int axis) { return shape[axis]; }));
}

/// Without an axis, the op takes all elements in a row.
std::pair<Wire, int> with_chosen_axis(const Site& n) {
  if (n.has("axis")) return {n[0], n[0].resolved(n.integer("axis"))};
  return {reshaped(n[0], {n[0].shape().elements()}), 0};
}

Wire lower_compress(const Site& n) {
  const auto [x, axis] = with_chosen_axis(n);
  const Wire positions = positions_of(n[1]);
  guard_indices(positions, x.size(axis));
  return op("gather", {x, positions}, AxisOptions{axis});
}

/// The import sorts the slices, so these values decide the whole graph.
Results lower_unique(const Site& n) {
  const auto [x, axis] = with_chosen_axis(n);
  const std::vector<Wide> values = n.builder.true_values(x);
  const std::int64_t inner = x.shape().elements(axis + 1, x.rank());
  std::vector<std::vector<std::pair<bool, Wide>>> slices(x.size(axis));
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    slices[i / inner % x.size(axis)].emplace_back(std::isnan(values[i]),
                                                  std::isnan(values[i]) ? 0 : values[i]);
  std::map<std::vector<std::pair<bool, Wide>>, Dims> places;
  for (std::int64_t i = 0; i < std::ssize(slices); ++i) places[slices[i]].push_back(i);
  auto groups = collect<Dims>(places, [](const auto& entry) { return entry.second; });
  if (!n.flag("sorted", true)) std::ranges::sort(groups);

  Dims inverse(slices.size());
  for (std::int64_t group = 0; group < std::ssize(groups); ++group) {
    for (const std::int64_t place : groups[group]) inverse[place] = group;
  }
  const auto listed = [&](const Dims& list) {
    return constant(n[0], ElementType::int64, {std::ssize(list)},
                    [&](std::int64_t i) { return list[i]; });
  };
  const Wire firsts =
      listed(collect<std::int64_t>(groups, [](const Dims& each) { return each[0]; }));
  return {op("gather", {x, firsts}, AxisOptions{axis}), firsts, listed(inverse),
          listed(collect<std::int64_t>(groups, [](const Dims& each) { return std::ssize(each); }))};
}

/// Each coordinate is [batch, 1, boxes].
struct Boxes {
  Boxes(const Wire& boxes, bool are_centred) {
    for (const int axis : {0, 1}) {
      const Wire a = with_axis(item(boxes, 2, axis), 1);
      const Wire b = with_axis(item(boxes, 2, axis + 2), 1);
      low[axis] = are_centred ? a - b * 0.5 : binary("minimum", a, b);
      high[axis] = are_centred ? a + b * 0.5 : binary("maximum", a, b);
    }
    areas = (high[0] - low[0]) * (high[1] - low[1]);
  }

  /// The intersection over the union of each box and the one that each class has `picked`.
  Wire overlaps_with(const Wire& picked) const {
    const auto own = [&](const Wire& x) {
      return op("gather_elements", {expanded(x, x.shape().with(1, picked.size(1))), picked},
                AxisOptions{2});
    };
    const auto shared = [&](int axis) {
      return (binary("minimum", high[axis], own(high[axis])) -
              binary("maximum", low[axis], own(low[axis])))("relu");
    };
    const Wire common = shared(0) * shared(1);
    return where(common > 0, common / (areas + own(areas) - common), common.like(0));
  }

  std::array<Wire, 2> low;
  std::array<Wire, 2> high;
  Wire areas;
};

/// In each round, every class picks the best box that is left.
Wire lower_non_max_suppression(const Site& n) {
  const Wire& scores = n[1];
  require(scores.rank() == 3 && n[0].shape() == Shape{scores.size(0), scores.size(2), 4},
          "its boxes do not fit its scores");
  const Boxes boxes(n[0], n.flag("center_point_box"));
  const std::int64_t most = n.optional(2) ? integers_of(reshaped(n[2], {1}))[0] : 0;
  const Wire limit = n.optional(3) ? reshaped(n[3], {}) : scores.like(0);
  const Wire box = iota(scores, scores.size(2));
  Wire is_left = n.optional(4) ? scores > reshaped(n[4], {}) : scores("is_nan")("logical_not");
  Wires picks{expanded(box.like(0), scores.shape().with(2, 0))};
  while (std::ssize(picks) <= most && n.builder.measured(is_left("any", ReduceOptions{})) != 0) {
    const Wire best = reduced("max", where(is_left, scores, scores.like(-infinity)), {2});
    const Wire is_best = binary("logical_and", is_left, binary("equal", scores, best));
    const Wire picked = counted(is_best)("argmax", ArgOptions{2, true});
    picks.push_back(where(reduced("any", is_left, {2}), picked, picked.like(-1)));
    const Wire goes =
        binary("logical_or", boxes.overlaps_with(picked) > limit, binary("equal", box, picked));
    is_left = binary("logical_and", is_left, goes("logical_not"));
  }
  const Wire all = joined(picks, 2);
  const Wire places = permuted(coordinates_of(all > -1), {1, 0});
  return joined(
      {part(places, 1, 0, 2), with_axis(op("gather_nd", {all, places}, GatherNdOptions{}), 1)}, 1);
}

}  // namespace

bool selects(std::string_view op) {
  return op == "NonZero" || op == "Compress" || op == "Unique" || op == "NonMaxSuppression";
}

void add_selection(Lowerings& table) {
  table["NonZero"] = [](const Site& n) {
    return coordinates_of(held_as(n[0], ElementType::boolean));
  };
  table["Compress"] = lower_compress;
  table["Unique"] = lower_unique;
  table["NonMaxSuppression"] = lower_non_max_suppression;
}

}  // namespace lockstep::lowering
