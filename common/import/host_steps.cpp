// Steps on 64-bit values that the import computes itself, since no engine can.

#include "common/import/wide.h"
#include "common/import/words.h"
#include "common/ops/axes.h"

namespace lockstep::lowering {
namespace {

/// An op in terms of elementwise ones and reductions. It is left out for any other op.
Wire composed(const Graph::Step& step, const Wires& operands, const Shape& shape) {
  const Wire& x = operands[0];
  if (step.op == "mean") {
    const std::int64_t terms = x.shape().elements() / std::max<std::int64_t>(shape.elements(), 1);
    return x("sum", step.options) / terms;
  }
  if (step.op == "logsumexp" && x.shape().elements() > 0) {
    const Wire most =
        x("max", ReduceOptions{std::any_cast<ReduceOptions>(step.options).axes, true});
    const Wire shift = where(most("abs") < infinity, most, most.like(0));
    return (x - shift)("exp")("sum", step.options)("log") + reshaped(shift, shape);
  }
  if (step.op == "softmax" || step.op == "log_softmax") {
    const Dims axes{std::any_cast<SoftmaxOptions>(step.options).axis};
    const Wire shifted = x - reduced("max", x, axes);
    const Wire total = reduced("sum", shifted("exp"), axes);
    return step.op == "softmax" ? shifted("exp") / total : shifted - total("log");
  }
  if (step.op == "clip") {
    const auto [low, high] = std::any_cast<ClipOptions>(step.options);
    return binary("minimum", binary("maximum", x, low.value_or(-infinity)),
                  high.value_or(infinity));
  }
  if (step.op != "matmul") return {};
  const auto options = std::any_cast<MatmulOptions>(step.options);
  const auto as_matrix = [](const Wire& each, int new_axis, bool is_flipped) {
    if (each.rank() == 1) return with_axis(each, new_axis);
    Dims order = last_axes(each, 0);
    if (is_flipped) std::swap(order.end()[-1], order.end()[-2]);
    return permuted(each, order);
  };
  const Wire a = as_matrix(x, 0, options.transpose_a);
  const Wire b = as_matrix(operands[1], 1, options.transpose_b);
  const Wire terms = with_axis(a, a.rank()) * with_axis(b, b.rank() - 2);
  return plus(reshaped(terms("sum", ReduceOptions{Dims{-2}}), shape),
              operands.size() > 2 ? operands[2] : Wire());
}

/// Takes in one more value, in the arithmetic of that type.
Wide combined(const WideOp& op, ElementType type, Wide total, Wide value) {
  if (dtype_for(type) == DType::float32)
    return op.on_floats(static_cast<double>(total), static_cast<double>(value));
  const Wide result = op.on_integers(total, value);
  require(holds(type, result), "it overflows {}", name_of(type));
  return result;
}

std::vector<Wide> reduced_values(const Graph::Step& step, const Wire& x,
                                 const std::vector<Wide>& values, std::int64_t count) {
  const Shape shape = x.shape();
  const AxisSet axes = resolve_axes(
      std::any_cast<ReduceOptions>(step.options).axes.value_or(last_axes(x, 0)), x.rank());
  const WideOp& op = *wide_op(step.op == "sum"    ? "add"
                              : step.op == "prod" ? "mul"
                                                  : step.op + "imum");
  std::vector<Wide> totals(count, step.op == "prod" ? 1 : 0);
  std::vector<bool> has_begun(count);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    std::int64_t place = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!axes[axis])
        place = place * shape[axis] + i / shape.elements(axis + 1, x.rank()) % shape[axis];
    }
    totals[place] = has_begun[place] ? combined(op, x.type, totals[place], values[i]) : values[i];
    has_begun[place] = true;
  }
  return totals;
}

std::vector<Wide> running_totals(const Graph::Step& step, const Wire& x, std::vector<Wide> values) {
  const auto options = std::any_cast<CumsumOptions>(step.options);
  const std::int64_t length = x.size(options.axis);
  const std::int64_t inner = x.shape().elements(x.resolved(options.axis) + 1, x.rank());
  for (std::int64_t line = 0; line * length < std::ssize(values); ++line) {
    Wide total = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      Wide& value =
          values[(line / inner * length + (options.reverse ? length - 1 - i : i)) * inner +
                 line % inner];
      const Wide before = total;
      if (!options.exclusive || i + 1 < length)
        total = combined(*wide_op("add"), x.type, total, value);
      value = options.exclusive ? before : total;
    }
  }
  return values;
}

/// Floats in the same order, which `float32` holds exactly.
Wire ranks_of(const Wire& x) {
  require(x.shape().elements() <= 1 << 24, "it ranks over 2^24 values of 64 bits");
  const std::vector<Wide> values = x.builder->true_values(x);
  std::vector<Wide> sorted = values;
  std::erase_if(sorted, [](Wide value) { return std::isnan(value); });
  std::ranges::sort(sorted);
  return constant(x, ElementType::float32, x.shape(), [&](std::int64_t i) -> Wide {
    if (std::isnan(values[i])) return NAN;
    return std::ranges::lower_bound(sorted, values[i]) - sorted.begin();
  });
}

}  // namespace

Wire Builder::on_host(const Wire& result, Wires operands) {
  const Graph::Step step = step_of(result.id);
  for (Wire& x : operands) {
    if (!x || is_constant(x)) continue;
    const HostTensor& values = known(x);
    x = constant(x.type, x.shape(), [&](std::int64_t i) { return values.at(i); });
  }
  has_host_steps_ = true;
  if (Wire folded = fold(step, result, operands)) return folded;
  if (Wire parts = composed(step, operands, result.shape())) return parts;

  const Wire& x = operands[0];
  if (step.op == "argmax" || step.op == "argmin" || step.op == "top_k_positions")
    return add_step(step.op, {ranks_of(x)}, step.options);
  const bool reduces =
      step.op == "sum" || step.op == "prod" || step.op == "min" || step.op == "max";
  if (!reduces && step.op != "cumsum") return {};
  const std::vector<Wide> values =
      reduces ? reduced_values(step, x, true_values(x), result.shape().elements())
              : running_totals(step, x, true_values(x));
  return constant(result.type, result.shape(), [&](std::int64_t i) { return values[i]; });
}

}  // namespace lockstep::lowering
