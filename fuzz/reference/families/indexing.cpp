#include <bit>
#include <numeric>

#include "fuzz/reference/families/families.h"

namespace lockstep::fuzz {
namespace {

/// The coordinates in x that go with one element of what is gathered or scattered.
struct Target {
  Index coordinates;
  bool is_inside = true;
  /// False if an index went unseen, and may have been another.
  bool is_certain = true;

  void index_by(const Allowed& given, const Operand& x, std::int64_t axis) {
    const std::int64_t index = integer(given);
    coordinates[axis] = index < 0 ? index + x.sizes[axis] : index;
    is_inside &= coordinates[axis] >= 0 && coordinates[axis] < x.sizes[axis];
    is_certain &= given.is_exact();
  }
};

/// The sizes of what some indices gather, and the place of each element of that.
struct Targets {
  Index sizes;
  std::function<Target(const Index&)> of;
};

Targets by_slice(const Operands& in, std::int64_t given_axis) {
  const Operand& x = in[0];
  const int axis = static_cast<int>(given_axis < 0 ? given_axis + x.rank() : given_axis);
  const int after = axis + in[1].rank();
  return {
      x.sizes.part(0, axis).followed_by(in[1].sizes).followed_by(x.sizes.part(axis + 1, x.rank())),
      [=, &in](const Index& at) {
        Target place{at.part(0, axis).followed_by({0}).followed_by(at.part(after, at.rank()))};
        place.index_by(in[1](at.part(axis, after)), in[0], axis);
        return place;
      }};
}

Targets by_element(const Operands& in, std::int64_t axis) {
  return {in[1].sizes, [=, &in](const Index& at) {
            Target place{at};
            place.index_by(in[1](at), in[0], axis);
            return place;
          }};
}

Targets by_tuple(const Operands& in, std::int64_t batch_dims) {
  const int first = static_cast<int>(batch_dims);
  const int end = first + static_cast<int>(in[1].sizes[-1]);
  const int outer = in[1].rank() - 1;
  return {in[1].sizes.part(0, outer).followed_by(in[0].sizes.part(end, in[0].rank())),
          [=, &in](const Index& at) {
            Target place{at.part(0, first)
                             .followed_by(in[0].sizes.part(first, end))
                             .followed_by(at.part(outer, at.rank()))};
            for (int axis = first; axis < end; ++axis)
              place.index_by(in[1](at.part(0, outer).followed_by({axis - first})), in[0], axis);
            return place;
          }};
}

Expected gathered(const Operand& x, const Targets& places) {
  return {places.sizes, x.dtype, [=, &x](const Index& at) {
            const Target place = places.of(at);
            const Allowed found = place.is_inside ? x(place.coordinates) : 0;
            return place.is_certain ? found : Allowed::anything(found.value);
          }};
}

Allowed combined(const std::vector<Allowed>& values, const Operands& in,
                 ScatterReduction reduction) {
  const Operand all({std::ssize(values)}, in[0].dtype, values);
  const Lines lines(all, all.sizes);
  const Line line = lines.from({0});
  switch (reduction) {
    case ScatterReduction::add: return sum(line, in);
    case ScatterReduction::mul: return product(line, in);
    case ScatterReduction::min: return folded(line, infinity, smaller);
    case ScatterReduction::max: return folded(line, -infinity, larger);
    default: return values.back();
  }
}

Expected scattered(const Operands& in, const Targets& places, ScatterReduction reduction) {
  const Operand& x = in[0];
  // By position in x: its element, and then its updates.
  std::map<std::int64_t, std::vector<Allowed>> meeting;
  for_each_index(places.sizes, [&](const Index& at) {
    const Target place = places.of(at);
    if (!place.is_inside) return;
    const std::int64_t flat = flat_index(place.coordinates, x.sizes);
    meeting.try_emplace(flat, 1, x[flat]).first->second.push_back(in[2](at));
  });
  return {x.sizes, x.dtype, [&in, &x, reduction, meeting = std::move(meeting)](const Index& at) {
            const auto met = meeting.find(flat_index(at, x.sizes));
            const Allowed result =
                met == meeting.end() ? x(at) : combined(met->second, in, reduction);
            return in[1].ranges.empty() ? result : Allowed::anything(result.value);
          }};
}

/// The positions of `values`, from the first in rank to the last.
Dims ranking(const std::vector<double>& values, bool largest) {
  Dims order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
    return largest ? outranks(values[a], values[b]) : outranks(values[b], values[a]);
  });
  return order;
}

std::vector<Allowed> ranked_positions(const Line& line, bool largest) {
  const Dims order = ranking(collect<double>(line, &Allowed::value), largest);
  std::vector<Allowed> positions(order.begin(), order.end());
  if (std::ranges::all_of(line, &Allowed::is_exact)) return positions;

  // A rank is certain if its element's range meets that of no earlier rank, and of no later one.
  const bool has_nan = std::ranges::any_of(line, &Allowed::nan);
  for (const bool is_forward : {true, false}) {
    const double direction = is_forward == largest ? 1 : -1;
    double least_so_far = infinity;
    for (std::size_t count = 0; count < order.size(); ++count) {
      const std::size_t rank = is_forward ? count : order.size() - 1 - count;
      const Allowed x = mapped(line[order[rank]], direction, times);
      const double high = x.plus_infinity ? infinity : x.high;
      if (has_nan || (count > 0 && high >= least_so_far)) {
        positions[rank].include(0);
        positions[rank].include(static_cast<double>(line.size() - 1));
        positions[rank].weak = true;
      }
      least_so_far = std::min(least_so_far, x.minus_infinity ? -infinity : x.low);
    }
  }
  return positions;
}

/// The value of each rank rises with every element, so it lies between those of the ranges' ends.
std::vector<Allowed> ranked_values(const Line& line, bool largest) {
  const auto sorted = [&](double Allowed::*part) {
    const auto values = collect<double>(line, part);
    return collect<double>(ranking(values, largest), [&](std::int64_t i) { return values[i]; });
  };
  const std::vector<double> values = sorted(&Allowed::value);
  if (std::ranges::all_of(line, &Allowed::is_exact)) return {values.begin(), values.end()};
  if (!std::ranges::all_of(line, &Allowed::is_finite))
    return collect<Allowed>(values, Allowed::anything);
  std::vector<Allowed> ranked(values.begin(), values.end());
  for (const auto& ends : {sorted(&Allowed::low), sorted(&Allowed::high)}) {
    for (std::size_t rank = 0; rank < ends.size(); ++rank) ranked[rank].include(ends[rank]);
  }
  return ranked;
}

auto top(std::vector<Allowed> (*ranked)(const Line&, bool), std::optional<DType> dtype = {}) {
  return [=](const Operands& in, const TopKOptions& options) -> Expected {
    return by_line(in[0], options.axis, in[0].sizes.with(options.axis, options.k),
                   dtype.value_or(in[0].dtype),
                   [=](const Line& line) { return ranked(line, options.largest); });
  };
}

/// The comparisons for each of `count` things that are sorted.
std::int64_t sorting_terms(std::int64_t count) { return 1 + std::bit_width<std::uint64_t>(count); }

std::int64_t top_terms(const OperandSpecs& /*operands*/, const TopKOptions& options) {
  return sorting_terms(options.k);
}

std::int64_t scatter_terms(const OperandSpecs& operands, const std::any& /*options*/) {
  const std::int64_t updates = operands[2]->shape.elements();
  return 1 + updates * sorting_terms(updates) / (operands[0]->shape.elements() + 1);
}

/// Up to one beyond either end.
Domain indices_into(std::int64_t size) {
  return {-static_cast<double>(size) - 1, static_cast<double>(size)};
}

Proposal propose_gather(ShapeRng& draw) {
  const TensorSpec x = draw.subject(1);
  const int axis = static_cast<int>(draw.axis(x.shape.rank()));
  const Shape indices = draw.shape(0, std::min(Shape::max_rank + 1 - x.shape.rank(), 3));
  return {.operands = {x, TensorSpec{indices, DType::int32}},
          .options = AxisOptions{axis},
          .domains = {{1, indices_into(x.shape[axis])}}};
}

Proposal propose_gather_elements(ShapeRng& draw) {
  const TensorSpec x = draw.subject(1);
  const int axis = static_cast<int>(draw.axis(x.shape.rank()));
  Dims sizes = x.shape;
  for (std::int64_t& size : sizes)
    size = size > 0 && draw.chance(0.2) ? draw.between(1, size) : size;
  const Shape indices = Shape(sizes).with(axis, draw.chance(0.05) ? draw.edge() : draw.size());
  return {.operands = {x, TensorSpec{indices, DType::int32}},
          .options = AxisOptions{axis},
          .domains = {{1, indices_into(x.shape[axis])}}};
}

/// With what they gather as a third operand.
Proposal propose_tuples(ShapeRng& draw, bool in_batches) {
  const TensorSpec x = draw.subject(1);
  const int rank = x.shape.rank();
  const int first =
      in_batches && draw.chance(0.4) ? static_cast<int>(draw.between(0, rank - 1)) : 0;
  const int end = static_cast<int>(draw.between(first + 1, rank));
  Dims sizes(x.shape.begin(), x.shape.begin() + first);
  const Shape tuples = draw.shape(
      0, std::min({2, Shape::max_rank - 1 - first, Shape::max_rank - first - (rank - end)}));
  sizes.insert(sizes.end(), tuples.begin(), tuples.end());
  Dims indices = sizes;
  indices.push_back(end - first);
  sizes.insert(sizes.end(), x.shape.begin() + end, x.shape.end());

  // Mostly within every axis, or few tuples would be.
  const auto [least, most] = std::minmax_element(x.shape.begin() + first, x.shape.begin() + end);
  return {
      .operands = {x, TensorSpec{indices, DType::int32}, TensorSpec{sizes, x.dtype}},
      .options = GatherNdOptions{first},
      .domains = {{1, indices_into(draw.coin() ? std::max<std::int64_t>(*least - 1, 0) : *most)}}};
}

Proposal propose_gather_nd(ShapeRng& draw) {
  Proposal call = propose_tuples(draw, true);
  call.operands.pop_back();
  return call;
}

ScatterReduction draw_reduction(ShapeRng& draw, DType dtype) {
  return static_cast<ScatterReduction>(dtype == DType::boolean ? 0
                                                               : draw.weighted({4, 3, 1, 1, 1}));
}

Proposal propose_scatter_elements(ShapeRng& draw) {
  Proposal call = propose_gather_elements(draw);
  const TensorSpec updates{call.operands[1]->shape, call.operands[0]->dtype};
  call.operands.emplace_back(updates);
  call.options = ScatterOptions{std::any_cast<AxisOptions>(call.options).axis,
                                draw_reduction(draw, updates.dtype)};
  return call;
}

Proposal propose_scatter_nd(ShapeRng& draw) {
  Proposal call = propose_tuples(draw, false);
  call.options = ScatterNdOptions{draw_reduction(draw, call.operands[0]->dtype)};
  return call;
}

Proposal propose_top_k(ShapeRng& draw) {
  const TensorSpec x = draw.subject(1);
  const int axis = static_cast<int>(draw.axis(x.shape.rank()));
  const std::int64_t size = x.shape[axis];
  const std::int64_t k = draw.pick({draw.size(), draw.size(), draw.between(1, size + 1), size});
  return {{x}, TopKOptions{std::min(k, size), axis, draw.chance(0.7)}};
}

}  // namespace

void add_indexing_entries(OpEntries& entries) {
  constexpr const char* as_reduced = "that of sum or prod under add or mul; else exact";
  entries["gather"] = {exact,
                       [](const Operands& in, const AxisOptions& options) {
                         return gathered(in[0], by_slice(in, options.axis));
                       },
                       propose_gather};
  entries["gather_elements"] = {exact,
                                [](const Operands& in, const AxisOptions& options) {
                                  return gathered(in[0], by_element(in, options.axis));
                                },
                                propose_gather_elements};
  entries["gather_nd"] = {exact,
                          [](const Operands& in, const GatherNdOptions& options) {
                            return gathered(in[0], by_tuple(in, options.batch_dims));
                          },
                          propose_gather_nd};
  entries["scatter_elements"] = {as_reduced,
                                 [](const Operands& in, const ScatterOptions& options) {
                                   return scattered(in, by_element(in, options.axis),
                                                    options.reduction);
                                 },
                                 propose_scatter_elements, scatter_terms};
  entries["scatter_nd"] = {as_reduced,
                           [](const Operands& in, const ScatterNdOptions& options) {
                             return scattered(in, by_tuple(in, 0), options.reduction);
                           },
                           propose_scatter_nd, scatter_terms};
  entries["top_k"] = {exact, top(ranked_values), propose_top_k, top_terms};
  entries["top_k_positions"] = {exact, top(ranked_positions, DType::int32), propose_top_k,
                                top_terms};
}

}  // namespace lockstep::fuzz
