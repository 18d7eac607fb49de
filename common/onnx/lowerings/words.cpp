#include <numeric>

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {

Wire op(std::string_view name, const Wires& operands, const std::any& options) {
  require(!operands.empty() && operands[0], "an input that it needs is left out");
  return operands[0].builder->apply(name, operands, options);
}

Dims integers_of(const Wire& x) {
  require(x.spec().dtype == DType::int32 && x.rank() <= 1, "{} is not a list of integers",
          to_string(x.spec()));
  const auto values = x.builder->known(x).values<std::int32_t>();
  return {values.begin(), values.end()};
}

std::vector<double> numbers_of(const Wire& x) {
  std::vector<double> numbers(x.shape().elements());
  x.builder->refuse_saturated(x);
  const HostTensor& values = x.builder->known(x);
  for (std::int64_t i = 0; i < values.elements(); ++i) numbers[i] = values.at(i);
  return numbers;
}

double number_of(const Wire& scalar) {
  require(scalar.shape().elements() == 1, "{} is not a scalar", to_string(scalar.spec()));
  return numbers_of(scalar)[0];
}

Wire constant(const Wire& beside, ElementType type, const Shape& shape,
              const std::function<double(std::int64_t)>& value_at) {
  beside.spec();
  return beside.builder->constant(type, shape, value_at);
}

Wire iota(const Wire& beside, std::int64_t count, int axis, int rank) {
  return constant(beside, ElementType::int64, Shape().padded_to(rank).with(axis, count),
                  [](std::int64_t i) { return i; });
}

Wire held_as(const Wire& x, ElementType type) {
  return (x.spec().dtype == dtype_for(type) ? x : x("cast", CastOptions{dtype_for(type)})).as(type);
}

Wire reshaped(const Wire& x, const Dims& shape) {
  return x.shape().dims() == shape ? x : x("reshape", ShapeOptions{shape});
}

Wire permuted(const Wire& x, const Dims& order) {
  return order == last_axes(x, 0) ? x : x("transpose", TransposeOptions{order});
}

Wire expanded(const Wire& x, const Shape& shape) {
  return x.shape() == shape ? x : x("broadcast_to", ShapeOptions{shape});
}

Wire along(const Wire& vector, int axis, int rank) {
  require(axis < rank, "it needs a tensor of at least {} axes", axis + 1);
  const std::int64_t count = vector.shape().elements();
  return reshaped(vector, count == 1 ? Shape() : Shape().padded_to(rank - axis).with(0, count));
}

Wire with_axis(const Wire& x, int axis) {
  Dims shape = x.shape();
  require(axis <= x.rank(), "{} has too few axes", to_string(x.spec()));
  shape.insert(shape.begin() + axis, 1);
  return reshaped(x, shape);
}

Wire without_axis(const Wire& x, int axis) {
  Dims shape = x.shape();
  shape.erase(shape.begin() + x.resolved(axis));
  return reshaped(x, shape);
}

Wire part(const Wire& x, std::int64_t axis, std::int64_t first, std::int64_t count,
          std::int64_t step) {
  const int at = x.resolved(axis);
  const std::int64_t end = count == 0 ? first : first + (count - 1) * step + 1;
  require(first >= 0 && count >= 0 && end <= x.size(at), "axis {} of {} has no {} from {} on", at,
          to_string(x.spec()), count, first);
  if (count == x.size(at)) return x;
  SliceOptions cut{SliceBounds(x.rank()), SliceBounds(x.rank())};
  SliceBounds steps(x.rank());
  std::tie(cut.begin[at], cut.end[at], steps[at]) = std::tuple(first, end, step);
  cut.steps = steps;
  return x("slice", cut);
}

Wire joined(const Wires& parts, std::int64_t axis) {
  return parts.size() == 1 ? parts[0] : op("concat", parts, AxisOptions{axis});
}

Wire padded(const Wire& x, const std::vector<Pair>& cells, PadMode mode, double value) {
  Wire cut = x;
  PadOptions options{{}, mode, value};
  for (const auto& [before, after] : cells) {
    const auto axis = std::ssize(options.paddings);
    const Pair added{std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0)};
    const std::int64_t lost_before = added[0] - before;
    cut = part(cut, axis, lost_before, x.size(axis) - lost_before - (added[1] - after));
    options.paddings.push_back(added);
  }
  const bool adds = std::ranges::count(options.paddings, Pair{}) < std::ssize(cells);
  return adds ? cut("pad", options) : cut;
}

Wire padded(const Wire& x, int axis, const Pair& cells, double value) {
  std::vector<Pair> all(x.rank());
  all[x.resolved(axis)] = cells;
  return padded(x, all, PadMode::constant, value);
}

Wire reduced(std::string_view name, const Wire& x, const Dims& axes) {
  return x(name, ReduceOptions{axes, true});
}

Dims last_axes(const Wire& x, std::int64_t first) {
  Dims axes(std::max<std::int64_t>(x.rank() - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace lockstep::lowering
