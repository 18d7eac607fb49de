#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

/// exp(x - peak), which cannot overflow.
Array shifted_exp(Workspace& workspace, const Array& x, const Array& peak) {
  return map_floats(workspace, {x, peak},
                    binary([](Floats value, Floats top) { return precise_exp(value - top); }));
}

AxisSet softmax_axis(const Args& args) {
  return one_axis(args.options<SoftmaxOptions>().axis, args.result.shape.rank());
}

/// One row at a time, while it is in the cache. A NaN that the maximum drops still reaches the sum.
Array softmax_of_rows(Workspace& workspace, const Array& x) {
  workspace.paths.took("softmax.rows");
  const std::int64_t length = x.shape[-1];
  Array y = workspace.allocate(x.spec());
  workspace.in_parallel(x.shape.elements() / length, 3 * length, [&](Share share) {
    for (std::int64_t row = share.first; row < share.end; ++row) {
      const ConstVector<float> values(data<float>(x) + row * length, length);
      Vector<float> terms(data<float>(y) + row * length, length);
      const float peak = values.maxCoeff();
      for (std::int64_t first = 0; first < length; first += block_length) {
        const std::int64_t count = std::min(block_length, length - first);
        terms.segment(first, count) = precise_exp(values.segment(first, count) - peak);
      }
      terms *= static_cast<float>(1 / sum_of(terms));
    }
  });
  return y;
}

Array softmax(Workspace& workspace, const Args& args) {
  const AxisSet axis = softmax_axis(args);
  if (axis[args.result.shape.rank() - 1]) return softmax_of_rows(workspace, args[0]);
  const Array terms = shifted_exp(workspace, args[0], max(workspace, args[0], axis));
  return map_floats(workspace, {terms, sum(workspace, terms, axis)},
                    binary([](Floats term, Floats total) { return term / total; }));
}

Array log_softmax(Workspace& workspace, const Args& args) {
  const AxisSet axis = softmax_axis(args);
  const Array peak = max(workspace, args[0], axis);
  const Array totals = sum(workspace, shifted_exp(workspace, args[0], peak), axis);
  const Array logs =
      map_floats(workspace, {totals}, each<float, float>([](float x) { return std::log(x); }));
  return map_floats(workspace, {args[0], peak, logs},
                    lanes<float, float, float, float>(
                        [](Floats x, Floats top, Floats log) { return x - top - log; }));
}

/// The scale and the offset are the operands from `first_optional` on.
Array normalise(Workspace& workspace, const Args& args, const Array& centre, const Array& variance,
                double epsilon, int first_optional) {
  const Array factor =
      map_floats(workspace, {variance}, each<float, float>([small = to_float(epsilon)](float x) {
                   return 1 / std::sqrt(x + small);
                 }));
  Array y = map_floats(workspace, {args[0], centre, factor},
                       lanes<float, float, float, float>(
                           [](Floats x, Floats shift, Floats by) { return (x - shift) * by; }));
  if (const auto scale = args.optional(first_optional)) {
    for_each_block(workspace, std::array{y, *scale}, y,
                   binary([](Floats a, Floats b) { return a * b; }));
  }
  if (const auto offset = args.optional(first_optional + 1)) {
    for_each_block(workspace, std::array{y, *offset}, y,
                   binary([](Floats a, Floats b) { return a + b; }));
  }
  return y;
}

Array batch_norm(Workspace& workspace, const Args& args) {
  return normalise(workspace, args, args[1], args[2], args.options<BatchNormOptions>().epsilon, 3);
}

Array layer_norm(Workspace& workspace, const Args& args) {
  const auto& options = args.options<LayerNormOptions>();
  const AxisSet axes = axes_from(options.axis, args.result.shape.rank());
  const Array centre = mean(workspace, args[0], axes);
  const BlockFunction squared_distance =
      binary([](Floats a, Floats b) { return (a - b).square(); });
  const Array variance =
      mean(workspace, map_floats(workspace, {args[0], centre}, squared_distance), axes);
  return normalise(workspace, args, centre, variance, options.epsilon, 1);
}

}  // namespace

Array logsumexp(Workspace& workspace, const Array& x, AxisSet axes) {
  const Array peak = max(workspace, x, axes);
  return map_floats(workspace, {peak, sum(workspace, shifted_exp(workspace, x, peak), axes)},
                    each<float, float, float>([](float top, float total) {
                      return std::isfinite(top) ? top + std::log(total) : top;
                    }));
}

void add_normalisation_kernels(Kernels& kernels) {
  kernels["softmax"] = softmax;
  kernels["log_softmax"] = log_softmax;
  kernels["batch_norm"] = batch_norm;
  kernels["layer_norm"] = layer_norm;
}

}  // namespace lockstep::cpu
