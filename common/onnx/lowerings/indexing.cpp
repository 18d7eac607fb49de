#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

ScatterReduction reduction_of(const Site& n) {
  constexpr auto names = enum_names(ScatterReduction{});
  const std::string_view name = n.choice("reduction", {names.begin(), names.end()});
  return static_cast<ScatterReduction>(std::ranges::find(names, name) - names.begin());
}

/// Under `none`, nothing is computed.
Wire scattered(const Site& n, std::string_view name, const auto& options) {
  const ScatterReduction reduction = options.reduction;
  if (n[0].type == ElementType::boolean && reduction != ScatterReduction::none) {
    const auto counted = [](const Wire& x) { return held_as(x, ElementType::int32); };
    return op(name, {counted(n[0]), n[1], counted(n[2])}, options) > 0;
  }
  const bool computes = reduction == ScatterReduction::add || reduction == ScatterReduction::mul;
  return (computes ? checked : op)(name, {n[0], n[1], n[2]}, options);
}

/// The axis of the first input that the second one indexes, with a guard on those indices.
std::int64_t indexed_axis(const Site& n) {
  const std::int64_t axis = n.integer("axis", 0);
  guard_indices(n[1], n[0].size(axis));
  return axis;
}

/// The second input has tuples of indices, for the first one's axes from `first` on.
void guard_tuples(const Site& n, std::int64_t first) {
  const Wire sizes = constant(n[1], ElementType::int64, {n[1].size(-1)},
                              [&](std::int64_t i) { return n[0].size(first + i); });
  const Wire is_below = n[1] < sizes;
  n.builder.guard(binary("logical_and", is_below, n[1] > -1 - sizes),
                  "has an index out of range for " + to_string(n[0].shape()));
}

Wire lower_scatter_elements(const Site& n) {
  return scattered(n, "scatter_elements", ScatterOptions{indexed_axis(n), reduction_of(n)});
}

Wire lower_gather(const Site& n) {
  const std::int64_t axis = indexed_axis(n);
  const auto size = static_cast<double>(n[0].size(axis));
  for (const double index : n.builder.is_constant(n[1]) ? numbers_of(n[1]) : std::vector<double>())
    require(index >= -size && index < size, "the index {} is beyond an axis of {}", index, size);
  return op("gather", {n[0], n[1]}, AxisOptions{axis});
}

Wire lower_gather_nd(const Site& n) {
  const GatherNdOptions options{n.integer("batch_dims", 0)};
  Wire result = op("gather_nd", {n[0], n[1]}, options);
  guard_tuples(n, options.batch_dims);
  return result;
}

Wire lower_scatter_nd(const Site& n) {
  Wire result = scattered(n, "scatter_nd", ScatterNdOptions{reduction_of(n)});
  guard_tuples(n, 0);
  return result;
}

Results lower_top_k(const Site& n) {
  const auto k = n.optional(1) ? integers_of(n[1]) : Dims{n.integer("k")};
  require(k.size() == 1, "k must be one number");
  const TopKOptions options{k[0], n.integer("axis", -1), n.flag("largest", true)};
  const Wire positions = n[0]("top_k_positions", options).as(ElementType::int64);
  return {op("gather_elements", {n[0], positions}, AxisOptions{options.axis}), positions};
}

Wire lower_one_hot(const Site& n) {
  const std::int64_t depth = integers_of(reshaped(held_as(n[1], ElementType::int64), {1}))[0];
  const int rank = n[0].rank() + 1;
  const int axis = with_axis(n[0], 0).resolved(n.integer("axis", -1));
  const Wire given = with_axis(held_as(n[0], ElementType::int64), axis);
  const Wire index = where(given < 0, given + depth, given);
  const Wire values = reshaped(n[2], {2});
  return where(binary("equal", index, iota(index, depth, axis, rank)), item(values, 0, 1),
               item(values, 0, 0));
}

Wire lower_reverse_sequence(const Site& n) {
  const Wire& x = n[0];
  const int time = x.resolved(n.integer("time_axis", 0));
  const Wire lengths = along(n[1], x.resolved(n.integer("batch_axis", 1)), x.rank());
  guard_lengths(lengths, x.size(time));
  const Wire steps = iota(x, x.size(time), time, x.rank());
  const Wire sources = where(steps < lengths, lengths - 1 - steps, steps);
  return op("gather_elements", {x, expanded(sources, x.shape())}, AxisOptions{time});
}

Wire lower_tensor_scatter(const Site& n) {
  const Wire& cache = n[0];
  const int axis = cache.resolved(n.integer("axis", -2));
  Wire places = iota(cache, n[1].size(axis), axis, cache.rank());
  if (n.optional(2)) places = exact("add", {places, along(n[2], 0, cache.rank()).as(places.type)});
  if (n.choice("mode", {"linear", "circular"}) == "circular")
    places = binary("mod", places, cache.size(axis));
  n.builder.guard(is_between(places, 0, static_cast<double>(cache.size(axis) - 1)),
                  "writes outside its cache");
  return op("scatter_elements", {cache, expanded(places, n[1].shape()), n[1]},
            ScatterOptions{axis});
}

}  // namespace

void add_indexing(Lowerings& table) {
  table["Gather"] = lower_gather;
  table["GatherElements"] = [](const Site& n) {
    return op("gather_elements", {n[0], n[1]}, AxisOptions{indexed_axis(n)});
  };
  table["GatherND"] = lower_gather_nd;
  table["Scatter"] = table["ScatterElements"] = lower_scatter_elements;
  table["ScatterND"] = lower_scatter_nd;
  table["TensorScatter"] = lower_tensor_scatter;
  table["TopK"] = lower_top_k;
  table["OneHot"] = lower_one_hot;
  table["ReverseSequence"] = lower_reverse_sequence;
}

}  // namespace lockstep::lowering
