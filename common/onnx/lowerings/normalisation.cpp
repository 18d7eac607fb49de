#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

double epsilon_of(const Site& n) { return n.number("epsilon", 1e-5); }
Wire by_channel(const Site& n, std::size_t position) { return along(n[position], 1, n[0].rank()); }

/// Before opset 13, the axis stands for itself and all after it.
Lowering along_axis(const std::function<Wire(const Wire&, int axis)>& normalise) {
  return [=](const Site& n) {
    const Shape shape = n[0].shape();
    const int axis = n[0].resolved(n.integer("axis", n.opset < 13 ? 1 : -1));
    const std::int64_t width = shape.elements(axis, shape.rank());
    if (n.opset >= 13 || width == shape[axis]) return normalise(n[0], axis);
    return reshaped(normalise(reshaped(n[0], {shape.elements(0, axis), width}), 1), shape);
  };
}

Wire hardmax(const Wire& x, int axis) {
  if (x.size(axis) == 0) return x;
  const Wire first = x("argmax", ArgOptions{axis, true});
  return held_as(binary("equal", first, iota(x, x.size(axis), axis, x.rank())), x.type);
}

/// ONNX's own definitions take it as E[x^2] - E[x]^2, though that cancels. An engine may follow
/// them, or sum the squared distances, which are not 0 where x is. This form has the errors of
/// both.
Wire variance_by_squares(const Wire& x, const Dims& axes) {
  const Wire squared_mean = reduced("mean", x, axes)("square");
  return reduced("mean", x("square") + squared_mean, axes) - squared_mean * 2;
}

/// Over the axes from `axis` on. The scale and the offset may be left out.
Wire standardised(const Site& n, const Wire& x, int axis, const Wire& scale, const Wire& offset) {
  if (!n.builder.is_literal())
    return op("layer_norm", {x, scale, offset}, LayerNormOptions{axis, epsilon_of(n)});
  const Dims axes = last_axes(x, axis);
  const Wire factor = (variance_by_squares(x, axes) + epsilon_of(n))("rsqrt");
  const Wire y = (x - reduced("mean", x, axes)) * factor;
  return plus(scale ? y * scale : y, offset);
}

Wire lower_batch_norm(const Site& n) {
  require(!n.flag("training_mode"), "lockstep lacks batch normalisation in training");
  const auto parameter = [&](std::size_t position) {
    return n[position].rank() > 1 || n[0].rank() < 2 ? n[position] : by_channel(n, position);
  };
  return op("batch_norm", {n[0], parameter(3), parameter(4), parameter(1), parameter(2)},
            BatchNormOptions{epsilon_of(n)});
}

Wire lower_instance_norm(const Site& n) {
  return standardised(n, n[0], 2, by_channel(n, 1), by_channel(n, 2));
}

Wire lower_group_norm(const Site& n) {
  const Wire groups = reshaped(n[0], {n[0].size(0), n.integer("num_groups"), -1});
  // Before opset 21, each group has one scale.
  if (n[1].shape().elements() != n[0].size(1))
    return reshaped(standardised(n, groups, 2, along(n[1], 1, 3), along(n[2], 1, 3)), n[0].shape());
  return reshaped(standardised(n, groups, 2, {}, {}), n[0].shape()) * by_channel(n, 1) +
         by_channel(n, 2);
}

Results lower_layer_norm(const Site& n) {
  const int axis = n[0].resolved(n.integer("axis", -1));
  const Wire mean = reduced("mean", n[0], last_axes(n[0], axis)).as(ElementType::float32);
  const Dims axes = last_axes(n[0], axis);
  const Wire variance = n.builder.is_literal()
                            ? variance_by_squares(n[0], axes).as(mean.type)
                            : reduced("mean", binary("squared_difference", mean, n[0]), axes);
  return {standardised(n, n[0], axis, n[1], n.optional(2)), mean,
          (variance + epsilon_of(n))("rsqrt")};
}

Results lower_rms_norm(const Site& n) {
  const Dims axes = last_axes(n[0], n[0].resolved(n.integer("axis", -1)));
  const Wire factor = (reduced("mean", n[0]("square"), axes) + epsilon_of(n))("rsqrt");
  return {(n[0] * factor * n[1]).as(n[1].type), factor.as(ElementType::float32)};
}

Wire lower_lp_norm(const Site& n) {
  const Dims axes{n.integer("axis", -1)};
  const std::int64_t p = n.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2");
  const Wire norm =
      p == 1 ? reduced("sum", n[0]("abs"), axes) : reduced("sum", n[0]("square"), axes)("sqrt");
  return n[0] / where(binary("equal", norm, 0), norm.like(1), norm);
}

Wire lower_mean_variance_norm(const Site& n) {
  const Dims axes = n.integers("axes", Dims{0, 2, 3});
  const Wire centred = n[0] - reduced("mean", n[0], axes);
  const Wire variance = n.builder.is_literal() ? variance_by_squares(n[0], axes)
                                               : reduced("mean", centred("square"), axes);
  return centred / (variance("sqrt") + 1e-9);
}

/// The channels are the rows of an image, for a pool.
Wire lower_lrn(const Site& n) {
  const Wire& x = n[0];
  const std::int64_t size = n.integer("size");
  if (x.shape().elements() == 0) return x;
  const Wire squares = reshaped(x("square"), {x.size(0), x.size(1), -1, 1});
  const Wire means = squares("avg_pool", AvgPoolOptions{.window = {size, 1},
                                                        .padding = {(size - 1) / 2, size / 2, 0, 0},
                                                        .count_padding = true});
  const Wire base = reshaped(means, x.shape()) * n.number("alpha", 1e-4) + n.number("bias", 1);
  return x * binary("pow", base, -n.number("beta", 0.75));
}

}  // namespace

void add_normalisation(Lowerings& table) {
  table["Softmax"] =
      along_axis([](const Wire& x, int axis) { return x("softmax", SoftmaxOptions{axis}); });
  table["LogSoftmax"] =
      along_axis([](const Wire& x, int axis) { return x("log_softmax", SoftmaxOptions{axis}); });
  table["Hardmax"] = along_axis(hardmax);
  table["BatchNormalization"] = lower_batch_norm;
  table["InstanceNormalization"] = lower_instance_norm;
  table["GroupNormalization"] = lower_group_norm;
  table["LayerNormalization"] = lower_layer_norm;
  table["RMSNormalization"] = table["SimplifiedLayerNormalization"] = lower_rms_norm;
  table["LpNormalization"] = lower_lp_norm;
  table["MeanVarianceNormalization"] = lower_mean_variance_norm;
  table["LRN"] = lower_lrn;
}

}  // namespace lockstep::lowering
