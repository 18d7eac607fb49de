#include "common/ops/axes.h"
#include "fuzz/reference/families/families.h"

namespace lockstep::fuzz {
namespace {

Expected reshape(const Operands& in, const ShapeOptions& options) {
  Index sizes(options.shape.begin(), options.shape.end());
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = in[0].sizes.product() / sizes.with(axis, 1).product();
  }
  return {sizes, in[0].dtype, [=, &in](const Index& at) { return in[0][flat_index(at, sizes)]; }};
}

Expected transpose(const Operands& in, const TransposeOptions& options) {
  Index sources;
  Index sizes;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    sources.push(options.perm ? options.perm->at(axis) : -1 - axis);
    sizes.push(in[0].sizes[sources[axis]]);
  }
  return {sizes, in[0].dtype, [=, &in](const Index& at) {
            Index source = at;
            for (int axis = 0; axis < at.rank(); ++axis) source[sources[axis]] = at[axis];
            return in[0](source);
          }};
}

/// For each axis, the source coordinate of each position in the result; -1 takes `outside`.
using Picks = std::vector<Dims>;

Expected picked(const Operand& x, const Picks& picks, double outside = 0) {
  Index sizes;
  for (const Dims& axis : picks) sizes.push(std::ssize(axis));
  return {sizes, x.dtype, [=, &x](Index at) -> Allowed {
            for (int axis = 0; axis < at.rank(); ++axis) {
              at[axis] = picks[axis][at[axis]];
              if (at[axis] < 0) return outside;
            }
            return x(at);
          }};
}

Dims range(std::int64_t first, std::int64_t end, std::int64_t step = 1) {
  Dims positions;
  for (std::int64_t at = first; step > 0 ? at < end : at > end; at += step) positions.push_back(at);
  return positions;
}

Expected slice(const Operands& in, const SliceOptions& options) {
  Picks picks;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const std::int64_t size = in[0].sizes[axis];
    const std::int64_t step = options.steps ? options.steps->at(axis).value_or(1) : 1;
    const auto bound = [&](const std::optional<std::int64_t>& given, std::int64_t open) {
      const std::int64_t at = !given ? open : *given < 0 ? *given + size : *given;
      return step > 0 ? std::clamp<std::int64_t>(at, 0, size)
                      : std::clamp<std::int64_t>(at, -1, size - 1);
    };
    picks.push_back(range(bound(options.begin[axis], step > 0 ? 0 : size),
                          bound(options.end[axis], step > 0 ? size : -1), step));
  }
  return picked(in[0], picks);
}

Expected reverse(const Operands& in, const ReverseOptions& options) {
  Picks picks;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const auto names_it = [&](std::int64_t named) {
      return named == axis || named == axis - in[0].rank();
    };
    const bool reversed = !options.axes || std::ranges::any_of(*options.axes, names_it);
    picks.push_back(reversed ? range(in[0].sizes[axis] - 1, -1, -1) : range(0, in[0].sizes[axis]));
  }
  return picked(in[0], picks);
}

Expected pad(const Operands& in, const PadOptions& options) {
  Picks picks;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const std::int64_t last = in[0].sizes[axis] - 1;
    const auto [before, after] = options.paddings[axis];
    for (std::int64_t& at : picks.emplace_back(range(-before, last + 1 + after))) {
      if (at >= 0 && at <= last) continue;
      switch (options.mode) {
        case PadMode::constant: at = -1; break;
        case PadMode::reflect: at = at < 0 ? -at : last - (at - last); break;
        case PadMode::symmetric: at = at < 0 ? -at - 1 : last - (at - last - 1); break;
        case PadMode::edge: at = at < 0 ? 0 : last;
      }
    }
  }
  const double value = in[0].dtype == DType::float32 ? as_float32(options.value) : options.value;
  return picked(in[0], picks, in[0].dtype == DType::boolean && value != 0 ? 1 : value);
}

Expected tile(const Operands& in, const TileOptions& options) {
  Index sizes = in[0].sizes;
  for (int axis = 0; axis < sizes.rank(); ++axis) sizes[axis] *= options.reps[axis];
  return {sizes, in[0].dtype, [&in](Index at) {
            for (int axis = 0; axis < at.rank(); ++axis) at[axis] %= in[0].sizes[axis];
            return in[0](at);
          }};
}

Expected broadcast_to(const Operands& in, const ShapeOptions& options) {
  return {{options.shape.begin(), options.shape.end()}, in[0].dtype, [&in](const Index& at) {
            return in[0](at);
          }};
}

Expected concat(const Operands& in, const AxisOptions& options) {
  const std::int64_t axis = options.axis;
  Index sizes = in[0].sizes.with(axis, 0);
  for (std::size_t i = 0; i < in.size(); ++i) sizes[axis] += in[i].sizes[axis];
  return {sizes, in[0].dtype, [=, &in](Index at) {
            std::size_t part = 0;
            while (at[axis] >= in[part].sizes[axis]) at[axis] -= in[part++].sizes[axis];
            return in[part](at);
          }};
}

Proposal propose_reshape(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  Dims sizes = draw.reshaped(x.shape).dims();
  if (!sizes.empty() && x.shape.elements() > 0 && draw.chance(0.3)) {
    sizes[draw.between(0, std::ssize(sizes) - 1)] = -1;
  }
  return {{x}, ShapeOptions{sizes}};
}

Proposal propose_transpose(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  return {
      {x},
      draw.chance(0.2) ? TransposeOptions{} : TransposeOptions{draw.permutation(x.shape.rank())}};
}

Proposal propose_slice(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  SliceOptions options;
  SliceBounds steps;
  // Networks cut along one axis, and engines then leave the slice in its place if they can.
  const std::int64_t only_axis =
      draw.chance(0.55) ? draw.between(0, draw.between(0, std::max(x.shape.rank() - 1, 0))) : -1;
  const bool stepped = draw.chance(only_axis >= 0 ? 0.15 : 0.7);
  // Frameworks write a flip as a slice, which then keeps every size.
  const bool flips = stepped && draw.chance(0.3);
  for (const std::int64_t size : x.shape) {
    if (flips || (only_axis >= 0 && only_axis != std::ssize(steps))) {
      steps.emplace_back(flips && draw.coin() ? -1 : 1);
      options.begin.emplace_back();
      options.end.emplace_back();
      continue;
    }
    steps.emplace_back(stepped ? draw.pick({1, 1, 2, 3, -1, -1, -2, 100}) : 1);
    // Mostly a stretch with something in it.
    std::int64_t begin = draw.between(0, size / 2);
    std::int64_t end = draw.between(size / 2 + 1, size + 1);
    if ((steps.back() < 0) != draw.chance(0.03)) std::swap(begin, end);
    for (const auto& [bounds, at] : {std::pair{&options.begin, begin}, {&options.end, end}}) {
      bounds->emplace_back(at < size && draw.chance(0.3) ? at - size : at);
      if (draw.chance(0.3)) bounds->back().reset();
    }
  }
  if (stepped) options.steps = steps;
  return {{x}, options};
}

Proposal propose_concat(ShapeRng& draw) {
  const TensorSpec x = draw.subject(1);
  const int axis = static_cast<int>(draw.axis(x.shape.rank()));
  const std::int64_t count = draw.chance(0.15) ? draw.edge(40) : draw.between(1, 3);
  OperandSpecs operands{x};
  while (std::ssize(operands) < count) {
    operands.emplace_back(
        TensorSpec{x.shape.with(axis, draw.chance(0.1) ? 0 : draw.positive(4)), x.dtype});
  }
  draw.shuffle(operands);
  return {operands, AxisOptions{axis}};
}

Proposal propose_pad(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  PadOptions options{.mode = static_cast<PadMode>(draw.between(0, 3))};
  if (options.mode == PadMode::constant) options.value = draw.number(x.dtype);
  for (const std::int64_t size : x.shape) {
    const std::array<std::int64_t, 4> limits{3, size - 1, size, size == 0 ? 0 : 3};
    const std::int64_t most =
        std::clamp<std::int64_t>(limits.at(static_cast<int>(options.mode)), 0, 5);
    const bool padded = draw.chance(2.0 / x.shape.rank());
    options.paddings.push_back(padded ? Pair{draw.between(0, most), draw.between(0, most)}
                                      : Pair{});
  }
  return {{x}, options};
}

Proposal propose_tile(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  Dims reps(x.shape.rank());
  for (std::int64_t& each : reps) each = draw.coin() ? 1 : std::min<std::int64_t>(draw.size(), 3);
  return {{x}, TileOptions{reps}};
}

Proposal propose_broadcast_to(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  if (draw.coin())
    return {{TensorSpec{draw.within(x.shape), x.dtype}}, ShapeOptions{x.shape.dims()}};
  return {{x}, ShapeOptions{broadcast(x.shape, draw.partner(x.shape)).dims()}};
}

Proposal propose_reverse(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  return {{x}, ReverseOptions{draw.axes(x.shape.rank())}};
}

}  // namespace

void add_movement_entries(OpEntries& entries) {
  entries["reshape"] = {exact, reshape, propose_reshape};
  entries["transpose"] = {exact, transpose, propose_transpose};
  entries["slice"] = {exact, slice, propose_slice};
  entries["concat"] = {exact, concat, propose_concat};
  entries["pad"] = {exact, pad, propose_pad};
  entries["tile"] = {exact, tile, propose_tile};
  entries["broadcast_to"] = {exact, broadcast_to, propose_broadcast_to};
  entries["reverse"] = {exact, reverse, propose_reverse};
}

}  // namespace lockstep::fuzz
