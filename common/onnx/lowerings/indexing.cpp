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
  const Wire result = op(name, {n[0], n[1], n[2]}, options);
  if (options.reduction != ScatterReduction::add && options.reduction != ScatterReduction::mul)
    return result;
  return checked(result, [&] { return op(name, {as_float(n[0]), n[1], as_float(n[2])}, options); });
}

Wire lower_scatter_elements(const Site& n) {
  return scattered(n, "scatter_elements", ScatterOptions{n.integer("axis", 0), reduction_of(n)});
}

Wire lower_gather(const Site& n) {
  const std::int64_t axis = n.integer("axis", 0);
  const auto size = static_cast<double>(n[0].size(axis));
  for (const double index : n.builder.is_constant(n[1]) ? numbers_of(n[1]) : std::vector<double>())
    require(index >= -size && index < size, "the index {} is beyond an axis of {}", index, size);
  return op("gather", {n[0], n[1]}, AxisOptions{axis});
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
  const Wire steps = iota(x, x.size(time), time, x.rank());
  const Wire sources = where(steps < lengths, lengths - 1 - steps, steps);
  return op("gather_elements", {x, expanded(sources, x.shape())}, AxisOptions{time});
}

Wire lower_tensor_scatter(const Site& n) {
  const Wire& cache = n[0];
  const int axis = cache.resolved(n.integer("axis", -2));
  Wire places = iota(cache, n[1].size(axis), axis, cache.rank());
  if (n.optional(2)) places = places + along(n[2], 0, cache.rank());
  if (n.choice("mode", {"linear", "circular"}) == "circular")
    places = binary("mod", places, cache.size(axis));
  return op("scatter_elements", {cache, expanded(places, n[1].shape()), n[1]},
            ScatterOptions{axis});
}

}  // namespace

void add_indexing(Lowerings& table) {
  table["Gather"] = lower_gather;
  table["GatherElements"] = [](const Site& n) {
    return op("gather_elements", {n[0], n[1]}, AxisOptions{n.integer("axis", 0)});
  };
  table["GatherND"] = [](const Site& n) {
    return op("gather_nd", {n[0], n[1]}, GatherNdOptions{n.integer("batch_dims", 0)});
  };
  table["Scatter"] = table["ScatterElements"] = lower_scatter_elements;
  table["ScatterND"] = [](const Site& n) {
    return scattered(n, "scatter_nd", ScatterNdOptions{reduction_of(n)});
  };
  table["TensorScatter"] = lower_tensor_scatter;
  table["TopK"] = lower_top_k;
  table["OneHot"] = lower_one_hot;
  table["ReverseSequence"] = lower_reverse_sequence;
}

}  // namespace lockstep::lowering
