#include "common/ops/axes.h"
#include "fuzz/generate/recipes.h"

namespace lockstep::fuzz {
namespace {

Proposal reshape(Draw& draw) {
  const TensorSpec x = draw.subject();
  Dims sizes = draw.reshaped(x.shape).dims();
  if (!sizes.empty() && x.shape.elements() > 0 && draw.chance(0.3)) {
    sizes[draw.between(0, std::ssize(sizes) - 1)] = -1;
  }
  return {{x}, ShapeOptions{sizes}};
}

Proposal transpose(Draw& draw) {
  const TensorSpec x = draw.subject();
  return {
      {x},
      draw.chance(0.2) ? TransposeOptions{} : TransposeOptions{draw.permutation(x.shape.rank())}};
}

Proposal slice(Draw& draw) {
  const TensorSpec x = draw.subject();
  SliceOptions options;
  SliceBounds steps;
  const bool stepped = draw.coin();
  for (const std::int64_t size : x.shape) {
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

Proposal concat(Draw& draw) {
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

Proposal pad(Draw& draw) {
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

Proposal tile(Draw& draw) {
  const TensorSpec x = draw.subject();
  Dims reps(x.shape.rank());
  for (std::int64_t& each : reps) each = draw.coin() ? 1 : std::min<std::int64_t>(draw.size(), 3);
  return {{x}, TileOptions{reps}};
}

Proposal broadcast_to(Draw& draw) {
  const TensorSpec x = draw.subject();
  if (draw.coin())
    return {{TensorSpec{draw.within(x.shape), x.dtype}}, ShapeOptions{x.shape.dims()}};
  return {{x}, ShapeOptions{broadcast(x.shape, draw.partner(x.shape)).dims()}};
}

Proposal reverse(Draw& draw) {
  const TensorSpec x = draw.subject();
  return {{x}, ReverseOptions{draw.axes(x.shape.rank())}};
}

Proposal gather(Draw& draw) {
  const TensorSpec x = draw.subject(1);
  const int axis = static_cast<int>(draw.axis(x.shape.rank()));
  const Shape indices = draw.shape(0, std::min(Shape::max_rank + 1 - x.shape.rank(), 3));
  const auto size = static_cast<double>(x.shape[axis]);
  return {.operands = {x, TensorSpec{indices, DType::int32}},
          .options = AxisOptions{axis},
          .domains = {{1, {-size - 1, size}}}};
}

}  // namespace

void add_movement_recipes(Recipes& recipes) {
  recipes["reshape"] = reshape;
  recipes["transpose"] = transpose;
  recipes["slice"] = slice;
  recipes["concat"] = concat;
  recipes["pad"] = pad;
  recipes["tile"] = tile;
  recipes["broadcast_to"] = broadcast_to;
  recipes["reverse"] = reverse;
  recipes["gather"] = gather;
}

}  // namespace lockstep::fuzz
