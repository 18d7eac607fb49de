#include <numeric>

#include "common/import/words.h"

namespace lockstep::lowering {

Wire op(std::string_view name, const Wires& operands, const std::any& options) {
  require(!operands.empty() && operands[0], "an input that it needs is left out");
  return operands[0].builder->apply(name, operands, options);
}

void guard_indices(const Wire& indices, std::int64_t size) {
  const auto end = static_cast<double>(size);
  indices.builder->guard(is_between(indices, -end, end - 1),
                         fmt::format("has an index out of range for an axis of {}", size));
}

void guard_lengths(const Wire& lengths, std::int64_t longest) {
  lengths.builder->guard(is_between(lengths, 0, static_cast<double>(longest)),
                         fmt::format("has a length that is not from 0 to {}", longest));
}

void guard_fits_float(const Wire& integers) {
  integers.builder->guard(is_between(integers, -0x1p24, 0x1p24),
                          "needs a large integer as a float, which engines hold only as float32");
}

void guard_against_halves(const Wire& integers) {
  if (integers.builder->is_literal() || integers.shape().elements() == 0) return;
  // The probe comes from the operand so that it is not folded, and is reduced so that it is stored.
  constexpr double no_half = 2049;
  Wire first = integers;
  for (int axis = 0; axis < first.rank(); ++axis) first = part(first, axis, 0, 1);
  const Wire probe = expanded(reshaped(first, {1}), {2})("clip", ClipOptions{no_half, no_half});
  const Wire stored = held_as(as_float(probe)("max", ReduceOptions{}), ElementType::int32);
  integers.builder->guard(binary("equal", stored, no_half),
                          "computes integers in floats, which storage=f16 would round");
}

Dims integers_of(const Wire& x) {
  require(x.spec().dtype == DType::int32 && x.rank() <= 1, "{} is not a list of integers",
          to_string(x.spec()));
  const auto values = x.builder->known(x).values<std::int32_t>();
  return {values.begin(), values.end()};
}

std::vector<double> numbers_of(const Wire& x) {
  x.spec();
  x.builder->require_exact(x);
  const std::vector<Wide> values = x.builder->true_values(x);
  return {values.begin(), values.end()};
}

double number_of(const Wire& scalar) {
  require(scalar.shape().elements() == 1, "{} is not a scalar", to_string(scalar.spec()));
  return numbers_of(scalar)[0];
}

Wire constant(const Wire& beside, ElementType type, const Shape& shape,
              const std::function<Wide(std::int64_t)>& value_at) {
  beside.spec();
  return beside.builder->constant(type, shape, value_at);
}

Wire iota(const Wire& beside, std::int64_t count, int axis, int rank) {
  return constant(beside, ElementType::int64, Shape().padded_to(rank).with(axis, count),
                  [](std::int64_t i) { return i; });
}

Wire held_as(const Wire& x, ElementType type) {
  // It must be a new value, or one that was narrowed would regain the bits that it lost.
  if (type == ElementType::float64 && x.is_float() && x.type != type)
    return x("reshape", ShapeOptions{x.shape()}).as(type);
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
