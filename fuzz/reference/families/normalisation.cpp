#include "common/base/collect.h"
#include "common/ops/axes.h"
#include "fuzz/reference/families/glsl.h"

namespace lockstep::fuzz {
namespace {

using LineResults = std::vector<Allowed>;

struct Exponentials {
  /// `terms`, if given, gets each exponential.
  Exponentials(const Line& line, const Operands& in, LineResults* terms = nullptr)
      : peak(folded(line, -infinity, larger)) {
    Sum sum;
    for (const Allowed& x : line) {
      const Allowed term = exponential(x - peak);
      sum.add(term);
      if (terms != nullptr) terms->push_back(term);
    }
    total = sum.total(in.summing);
  }

  Allowed peak;
  Allowed total = 0;
};

LineResults softmax(const Line& line, const Operands& in) {
  LineResults terms;
  terms.reserve(line.size());
  const Exponentials pieces(line, in, &terms);
  for (Allowed& term : terms) term = term / pieces.total;
  return terms;
}

LineResults log_softmax(const Line& line, const Operands& in) {
  const Exponentials pieces(line, in);
  const Allowed log_of_total = logarithm(pieces.total);
  return collect<Allowed>(line, [&](const Allowed& x) { return x - pieces.peak - log_of_total; });
}

Proposal propose_softmax(ShapeRng& draw) {
  const TensorSpec x = draw.subject(1);
  return {{x}, SoftmaxOptions{draw.coin() ? -1 : draw.axis(x.shape.rank())}};
}

OpEntry along_axis(const char* bound, LineResults (*function)(const Line&, const Operands&)) {
  const auto reference = [=](const Operands& in, const SoftmaxOptions& options) -> Expected {
    return by_line(in[0], options.axis, in[0].sizes, DType::float32,
                   [=, &in](const Line& line) { return function(line, in); });
  };
  return {.bound = bound,
          .reference = reference,
          .recipe = propose_softmax,
          .cost = two_passes,
          .domain = {.offsets = 3, .masks = 6},
          .summands = Summands::exponentials,
          .longest_sum = axis_length<SoftmaxOptions>};
}

Allowed inverse_deviation(const Allowed& variance, double epsilon_attribute) {
  Allowed factor =
      mapped(variance + as_float32(epsilon_attribute), [](double v) { return 1 / std::sqrt(v); });
  // If the variance may have overflowed, a factor of 0 passes too.
  factor.weak |= variance.plus_infinity && variance.has_range();
  return factor.widened(function_ulps);
}

/// The scale and the offset are the operands from `first` on.
Allowed scaled_and_shifted(Allowed value, const Operands& in, int first, const Index& at) {
  if (const Operand* scale = in.optional(first)) value = value * (*scale)(at);
  if (const Operand* offset = in.optional(first + 1)) value = value + (*offset)(at);
  return value;
}

Expected batch_norm(const Operands& in, const BatchNormOptions& options) {
  const Operand& variance = in[2];
  // Mostly, many elements share each factor.
  std::vector<Allowed> factors;
  if (8 * variance.values.size() <= in[0].values.size()) {
    for (std::int64_t i = 0; i < std::ssize(variance.values); ++i)
      factors.push_back(inverse_deviation(variance[i], options.epsilon));
  }
  return {in[0].sizes, DType::float32, [=, &in, &variance](const Index& at) {
            const Allowed factor = factors.empty()
                                       ? inverse_deviation(variance(at), options.epsilon)
                                       : factors.at(variance.place_for(at));
            return scaled_and_shifted((in[0](at) - in[1](at)) * factor, in, 3, at);
          }};
}

/// By Welford's method, which rounds the mean so far at each element, even among whole numbers.
Allowed running_mean(const Line& line, const Allowed& mean, const Summing& summing) {
  double low = 0;
  double high = 0;
  double magnitude = 0;
  for (const Allowed& x : line) {
    if (!x.has_range()) return mean.value;
    low += x.low;
    high += x.high;
    magnitude += std::max(-x.low, x.high);
  }
  const auto count = static_cast<double>(line.size());
  Allowed unrounded = low / count;
  unrounded.include(high / count);
  return unrounded.widened(0, (1 + 3 / count) * epsilon_of(summing.accumulator) * magnitude);
}

/// What standardises one line.
struct Moments {
  std::int64_t line = -1;
  Allowed mean = 0;
  Allowed factor = 0;
};

Moments moments_of(std::int64_t number, const Line& line, const Operands& in, double added) {
  const auto count = static_cast<double>(line.size());
  Sum total;
  total.add_all(line);
  Allowed mean = total.mean(count, in.summing);
  if (count > 1 && in.summing.depth == infinity) mean.include(running_mean(line, mean, in.summing));
  Sum squares;
  for (const Allowed& x : line) squares.add(squared(x - mean));
  return {number, mean, inverse_deviation(squares.mean(count, in.summing), added)};
}

Expected layer_norm(const Operands& in, const LayerNormOptions& options) {
  const Operand& x = in[0];
  const int first = static_cast<int>(options.axis < 0 ? options.axis + x.rank() : options.axis);
  Index span = x.sizes;
  for (int axis = 0; axis < first; ++axis) span[axis] = 1;
  return {x.sizes, DType::float32,
          [=, &in, &x, lines = Lines(x, span), length = span.product(),
           now = Moments()](const Index& at) mutable {
            const std::int64_t flat = flat_index(at, x.sizes);
            if (now.line != flat / length) {
              Index start = at;
              for (int axis = first; axis < x.rank(); ++axis) start[axis] = 0;
              now = moments_of(flat / length, lines.from(start), in, options.epsilon);
            }
            return scaled_and_shifted((x[flat] - now.mean) * now.factor, in, 1, at);
          }};
}

/// In GLSL, as x * factor - mean * factor, with the scale in the factor.
GlslBound glsl_batch_norm(const Operands& in, const BatchNormOptions& options) {
  const double added = as_float32(options.epsilon);
  return [&in, added](const Index& at, const Allowed&) {
    const auto optional = [&](int index, double otherwise) {
      return in.optional(index) == nullptr ? otherwise : in[index].broadcast(at);
    };
    const Allowed factor = optional(3, 1) / glsl_sqrt(Allowed(in[2].broadcast(at)) + added);
    Sum total;
    total.add_all(
        std::array{in[0].at(at) * factor, -in[1].broadcast(at) * factor, Allowed(optional(4, 0))});
    return total.total();
  };
}

double draw_epsilon(ShapeRng& draw) { return draw.pick({1e-5, 1e-5, 1e-3, 0.0, 2.0}); }

void add_scale_and_offset(ShapeRng& draw, OperandSpecs& operands) {
  const Shape shape = operands[0]->shape;
  for (int i = 0; i < 2; ++i) {
    operands.push_back(draw.coin() ? std::optional(TensorSpec{draw.within(shape)}) : std::nullopt);
  }
  while (!operands.back()) operands.pop_back();
}

Proposal propose_batch_norm(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  OperandSpecs operands{x, TensorSpec{draw.within(x.shape)}, TensorSpec{draw.within(x.shape)}};
  add_scale_and_offset(draw, operands);
  return {.operands = operands,
          .options = BatchNormOptions{draw_epsilon(draw)},
          .domains = {{2, {0, 4}}}};
}

Proposal propose_layer_norm(ShapeRng& draw) {
  OperandSpecs operands{draw.subject(1)};
  add_scale_and_offset(draw, operands);
  return {operands, LayerNormOptions{draw.axis(operands[0]->shape.rank()), draw_epsilon(draw)}};
}

}  // namespace

Allowed logsumexp(const Line& line, const Operands& in) {
  const Exponentials pieces(line, in);
  if (!pieces.peak.has_range()) return pieces.peak;
  Allowed result = logarithm(pieces.total) + pieces.peak;
  return pieces.peak.is_finite() ? result : Allowed::anything(result.value);
}

void add_normalisation_entries(OpEntries& entries) {
  entries["softmax"] = along_axis("that of e / sum(e), with e = exp(x - max)", softmax);
  (entries["log_softmax"] = along_axis("that of (x - max) - log(sum(exp(x - max)))", log_softmax))
      .glsl = off_by(log_error);
  entries["batch_norm"] = {
      .bound = "that of (x - mean) * rsqrt(variance + epsilon) * scale + offset",
      .reference = batch_norm,
      .recipe = propose_batch_norm,
      .glsl = glsl_batch_norm};
  entries["layer_norm"] = {"that of batch_norm, with mean(x) and mean((x - mean(x))^2)",
                           layer_norm,
                           propose_layer_norm,
                           two_passes,
                           {.offsets = 8}};
  entries["layer_norm"].summands = Summands::moments;
  entries["layer_norm"].longest_sum = [](const OperandSpecs& operands,
                                         const LayerNormOptions& options) {
    const Shape& shape = operands[0]->shape;
    return reduced_count(shape, axes_from(options.axis, shape.rank()));
  };
  for (const char* op : {"softmax", "log_softmax", "layer_norm"}) entries[op].revision = 3;
}

}  // namespace lockstep::fuzz
