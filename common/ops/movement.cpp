#include "common/ops/movement.h"

#include <algorithm>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/ops/axes.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec infer_reshape(const OperandSpecs& operands, const ShapeOptions& options) {
  const std::int64_t elements = operands[0]->shape.elements();
  Dims sizes = options.shape;
  require(std::ranges::count(sizes, -1) <= 1, "only one size may be -1");
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    const std::int64_t others = Shape(sizes).elements();
    require(others > 0, "a -1 beside a 0 could stand for any size");
    *open = elements / others;
  }
  const Shape shape = sizes;
  if (shape.elements() != elements) {
    throw InvalidArgument(
        fmt::format("{} elements do not fill the shape {}", elements, to_string(options.shape)));
  }
  return {shape, operands[0]->dtype};
}

TensorSpec infer_transpose(const OperandSpecs& operands, const TransposeOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  return {permuted(shape, resolve_permutation(options.perm, shape.rank())), dtype};
}

void require_one_for_each_axis(const char* name, const auto& list, const Shape& shape) {
  require(std::ssize(list) == shape.rank(), "{} must have one entry for each of the {} axes", name,
          shape.rank());
}

constexpr auto infer_stretches = [](const OperandSpecs& operands, const auto& options) {
  const Dims sizes =
      collect<std::int64_t>(stretches_of(operands[0]->shape, options), &Stretch::count);
  return TensorSpec{sizes, operands[0]->dtype};
};

TensorSpec infer_concat(const OperandSpecs& operands, const AxisOptions& options) {
  const auto& [first, dtype] = *operands[0];
  const int axis = resolve_axis(options.axis, first.rank());
  std::int64_t length = 0;
  for (const auto& operand : operands) {
    const Shape& shape = operand->shape;
    require(shape.rank() == first.rank() && shape.with(axis, 0) == first.with(axis, 0),
            "the operands may differ only along axis {}", axis);
    length += shape[axis];
  }
  return {first.with(axis, length), dtype};
}

TensorSpec infer_pad(const OperandSpecs& operands, const PadOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  require_one_for_each_axis("paddings", options.paddings, shape);
  require(dtype != DType::int32 || fits_int32(options.value), "the value {} is not an int32",
          options.value);
  Dims sizes = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto [least, most] = std::ranges::minmax(options.paddings[axis]);
    require(least >= 0, "the padding is negative");
    require(most <= Shape::max_size, "the padding is above {}", Shape::max_size);
    const std::int64_t size = shape[axis];
    const bool has_cells = options.mode == PadMode::reflect ? most < size
                           : options.mode == PadMode::symmetric
                               ? most <= size
                               : options.mode == PadMode::constant || size > 0;
    require(most == 0 || has_cells, "axis {} of size {} is too short for a {} padding of {}", axis,
            size, name_of(options.mode), most);
    sizes[axis] += least + most;
  }
  return {sizes, dtype};
}

TensorSpec infer_tile(const OperandSpecs& operands, const TileOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  require_one_for_each_axis("reps", options.reps, shape);
  Dims sizes = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t reps = options.reps[axis];
    require(reps >= 0 && reps <= Shape::max_size, "reps must be from 0 to {}", Shape::max_size);
    sizes[axis] *= reps;
  }
  return {sizes, dtype};
}

TensorSpec infer_broadcast(const OperandSpecs& operands, const ShapeOptions& options) {
  require_broadcasts_to("the shape", operands[0]->shape, options.shape);
  return {options.shape, operands[0]->dtype};
}

}  // namespace

std::vector<Stretch> stretches_of(const Shape& shape, const SliceOptions& options) {
  const SliceBounds steps = options.steps.value_or(SliceBounds(shape.rank()));
  require_one_for_each_axis("begin", options.begin, shape);
  require_one_for_each_axis("end", options.end, shape);
  require_one_for_each_axis("steps", steps, shape);
  std::vector<Stretch> stretches;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t size = shape[axis];
    // Any longer step takes one element too, and could overflow.
    const std::int64_t step = std::clamp(steps[axis].value_or(1), -size - 1, size + 1);
    require(step != 0, "a step is 0");
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const auto resolve = [&](const std::optional<std::int64_t>& bound, bool high_if_open) {
      if (!bound) return lowest + (high_if_open ? size : 0);
      return std::clamp(*bound < 0 ? *bound + size : *bound, lowest, lowest + size);
    };
    const std::int64_t first = resolve(options.begin[axis], step < 0);
    const std::int64_t end = resolve(options.end[axis], step > 0);
    const std::int64_t distance = std::max<std::int64_t>(step > 0 ? end - first : first - end, 0);
    stretches.push_back({first, step, ceil_div(distance, std::abs(step))});
  }
  return stretches;
}

std::vector<Stretch> stretches_of(const Shape& shape, const ReverseOptions& options) {
  const AxisSet reversed = resolve_axes(options.axes, shape.rank());
  std::vector<Stretch> stretches;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t size = shape[axis];
    stretches.push_back(reversed[axis] ? Stretch{size - 1, -1, size} : Stretch{0, 1, size});
  }
  return stretches;
}

void add_movement_ops(OpTable& table) {
  table.add<ShapeOptions>("reshape", "The same elements in another shape", {{"x"}}, any_dtype(),
                          infer_reshape);
  table.add<TransposeOptions>("transpose", "Permutes the axes", {{"x"}}, any_dtype(),
                              infer_transpose);
  table.add<SliceOptions>("slice", "A Python slice of each axis", {{"x"}}, any_dtype(),
                          infer_stretches);
  table.add<AxisOptions>("concat", "Joins operands that differ only along one axis",
                         {{"x", Parameter::Count::many}}, any_dtype(), infer_concat);
  table.add<PadOptions>("pad", "Adds cells before and after each axis", {{"x"}}, any_dtype(),
                        infer_pad);
  table.add<TileOptions>("tile", "Repeats each axis", {{"x"}}, any_dtype(), infer_tile);
  table.add<ShapeOptions>("broadcast_to", "Repeats the axes of size 1, and adds axes in front",
                          {{"x"}}, any_dtype(), infer_broadcast);
  table.add<ReverseOptions>("reverse", "Reverses axes", {{"x"}}, any_dtype(), infer_stretches);
}

}  // namespace lockstep
