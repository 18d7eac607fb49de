#include <numeric>

#include "fuzz/reference/families.h"
#include "fuzz/reference/lines.h"

namespace lockstep::fuzz {
namespace {

using Line = std::vector<Allowed>;

struct Exponentials {
  explicit Exponentials(const Values& values)
      : peak(std::accumulate(values.begin(), values.end(), -infinity, larger)) {
    for (const double value : values)
      sum.add(terms.emplace_back(exponential(Allowed(value) - peak)));
  }

  double peak;
  Line terms;
  Sum sum;
};

Line softmax(const Values& values) {
  Exponentials pieces(values);
  const Allowed total = pieces.sum.total();
  for (Allowed& term : pieces.terms) term = term / total;
  return pieces.terms;
}

Line log_softmax(const Values& values) {
  const Exponentials pieces(values);
  const Allowed log_of_total = logarithm(pieces.sum.total());
  Line results;
  for (const double value : values) results.push_back(Allowed(value) - pieces.peak - log_of_total);
  return results;
}

Reference along_axis(const char* bound, Line (*function)(const Values&)) {
  return define_reference<SoftmaxOptions>(
      bound, [=](const Operands& in, const SoftmaxOptions& options) -> Expected {
        return {in[0].sizes, DType::float32, by_line(in[0], options.axis, options.axis, function)};
      });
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
  if (const Operand* scale = in.optional(first)) value = value * scale->broadcast(at);
  if (const Operand* offset = in.optional(first + 1)) value = value + offset->broadcast(at);
  return value;
}

Expected batch_norm(const Operands& in, const BatchNormOptions& options) {
  return {in[0].sizes, DType::float32, [=, &in](const Index& at) {
            const Allowed distance = Allowed(in[0].at(at)) - in[1].broadcast(at);
            return scaled_and_shifted(
                distance * inverse_deviation(in[2].broadcast(at), options.epsilon), in, 3, at);
          }};
}

Expected layer_norm(const Operands& in, const LayerNormOptions& options) {
  const auto standardised = by_line(in[0], options.axis, -1, [=](const Values& values) {
    const auto count = static_cast<double>(values.size());
    Sum total;
    total.add_all(values);
    const Allowed mean = total.mean(count);
    Line distances;
    Sum squares;
    for (const double value : values)
      squares.add(squared(distances.emplace_back(Allowed(value) - mean)));
    const Allowed factor = inverse_deviation(squares.mean(count), options.epsilon);
    for (Allowed& distance : distances) distance = distance * factor;
    return distances;
  });
  return {in[0].sizes, DType::float32,
          [=, &in](const Index& at) { return scaled_and_shifted(standardised(at), in, 1, at); }};
}

}  // namespace

Allowed logsumexp(const Values& values) {
  const Exponentials pieces(values);
  return std::isfinite(pieces.peak) ? logarithm(pieces.sum.total()) + pieces.peak : pieces.peak;
}

void add_normalisation_references(References& references) {
  references["softmax"] = along_axis("that of e / sum(e), with e = exp(x - max)", softmax);
  references["log_softmax"] = along_axis("that of (x - max) - log(sum(exp(x - max)))", log_softmax);
  references["batch_norm"] = define_reference<BatchNormOptions>(
      "that of (x - mean) * rsqrt(variance + epsilon) * scale + offset", batch_norm);
  references["layer_norm"] = define_reference<LayerNormOptions>(
      "that of batch_norm, with mean(x) and mean((x - mean(x))^2)", layer_norm);
}

}  // namespace lockstep::fuzz
