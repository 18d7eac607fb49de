#include "common/onnx/lowerings/windows.h"

namespace lockstep::lowering {
namespace {

Dims taps_of(const Wire& w) {
  return collect<std::int64_t>(last_axes(w, 2), [&](std::int64_t axis) { return w.size(axis); });
}

/// ONNX's [O, C / groups, KH, KW] in our order.
Wire as_filter(const Wire& w) { return permuted(w, {2, 3, 1, 0}); }

/// What `convolve` makes of each plane of [N, C, D, H, W], in that order again.
Wire plane_by_plane(const Wire& x, const std::function<Wire(const Wire&)>& convolve) {
  const Shape in = x.shape();
  const Wire y =
      convolve(reshaped(permuted(x, {0, 2, 1, 3, 4}), {in[0] * in[2], in[1], in[3], in[4]}));
  return permuted(reshaped(y, {in[0], in[2], y.size(1), y.size(2), y.size(3)}), {0, 2, 1, 3, 4});
}

Wire convolved(const Wire& x, const Wire& w, const Wire& bias, const std::vector<Reach>& axes,
               std::int64_t groups) {
  if (axes.size() == 1)
    return without_axis(convolved(with_axis(x, 2), with_axis(w, 2), bias, {{}, axes[0]}, groups),
                        2);
  if (axes.size() == 2)
    return op("conv2d", {x, as_filter(w), bias},
              with_window(Conv2dOptions{.groups = groups}, axes[0], axes[1]));
  const Reach& depth = axes[0];
  const Wire deep = padded(x, 2, {depth.before, depth.after});
  Wire total;
  for (std::int64_t tap = 0; tap < depth.taps; ++tap) {
    const Wire planes = part(deep, 2, tap * depth.dilation, depth.outputs(), depth.stride);
    total = plus(total, plane_by_plane(planes, [&](const Wire& images) {
                   return convolved(images, item(w, 2, tap), tap == 0 ? bias : Wire(),
                                    {axes[1], axes[2]}, groups);
                 }));
  }
  return total;
}

Wire convolved(const Site& n, const Wire& x, const Wire& w, const Wire& bias) {
  std::vector<Reach> axes = reaches_of(n, x, taps_of(w));
  const Wire image = without_cuts(x, axes);
  return convolved(image, w, bias, axes, n.integer("group", 1));
}

/// Nothing for groups, which are mostly too narrow for words, or for three dimensions.
std::optional<ByteProduct> byte_conv(const Site& n, const Wire& x, const Wire& w) {
  if (n.integer("group", 1) != 1 || (x.rank() != 3 && x.rank() != 4) || w.rank() != x.rank() ||
      w.size(1) != x.size(1))
    return std::nullopt;
  const std::int64_t channels = w.size(1);
  const std::int64_t taps = w.shape().elements(2, w.rank());
  const auto apply = [&n, window = taps_of(w)](Wires operands, double factor) {
    std::vector<Reach> axes = reaches_of(n, operands[0], window);
    operands[0] = without_cuts(operands[0], axes);
    const bool is_line = axes.size() == 1;
    if (is_line) operands[0] = with_axis(operands[0], 2);
    const Wire y = op("integer_conv2d", operands,
                      with_window(IntegerConvOptions{.factor = factor}, is_line ? Reach() : axes[0],
                                  axes.back()));
    return is_line ? without_axis(y, 2) : y;
  };
  return ByteProduct{{w.rank() == 4 ? w.size(2) : 1, w.size(-1), channels, w.size(0)},
                     [=](std::int64_t tap, std::int64_t channel, std::int64_t output) {
                       return (output * channels + channel) * taps + tap;
                     },
                     0,
                     1,
                     apply};
}

Wire lower_conv(const Site& n) {
  const std::optional<ByteProduct> bytes = byte_conv(n, n[0], n[1]);
  const Wire y = bytes ? bytes->of_dequantised(n[0], n[1]) : Wire();
  if (!y) return convolved(n, n[0], n[1], n.optional(2));
  return n.optional(2) ? y + along(n[2], 1, y.rank()) : y;
}

/// All that the windows of a transposed convolution cover.
std::int64_t full_size(const Reach& axis) { return (axis.size - 1) * axis.stride + axis.span(); }

/// Here `before` and `after` are cut from that, and zeros are added where they are negative.
Wire spread(const Wire& x, const Wire& w, std::vector<Reach> axes, std::int64_t groups) {
  if (axes.size() == 1)
    return without_axis(spread(with_axis(x, 2), with_axis(w, 2), {{}, axes[0]}, groups), 2);
  if (axes.size() == 2) {
    Dims shape{x.size(0), w.size(1) * groups};
    std::vector<Pair> zeros(2);
    for (Reach& axis : axes) {
      zeros.push_back({0, std::max<std::int64_t>(-axis.after, 0)});
      axis.after += zeros.back()[1];
      shape.push_back(full_size(axis) - axis.before - axis.after);
    }
    const Conv2dTransposeOptions options{.output_shape = shape, .groups = groups};
    return padded(op("conv2d_transpose", {x, as_filter(w)}, with_window(options, axes[0], axes[1])),
                  zeros);
  }
  const Reach& depth = axes[0];
  Wire total;
  for (std::int64_t tap = 0; tap < depth.taps; ++tap) {
    const Wire planes = plane_by_plane(x, [&](const Wire& images) {
      return spread(images, item(w, 2, tap), {axes[1], axes[2]}, groups);
    });
    const Wire apart = reshaped(padded(with_axis(planes, 3), 3, {0, depth.stride - 1}),
                                planes.shape().with(2, depth.size * depth.stride));
    const std::int64_t offset = tap * depth.dilation;
    total = plus(total, padded(apart, 2, {offset, full_size(depth) - offset - apart.size(2)}));
  }
  return padded(total, 2, {-depth.before, -depth.after});
}

Wire lower_conv_transpose(const Site& n) {
  std::vector<Reach> axes = stated_reaches(n, n[0], taps_of(n[1]));
  const Dims extra = n.integers("output_padding", Dims(axes.size()));
  const Dims sizes = n.integers("output_shape", Dims());
  require(extra.size() == axes.size() && (sizes.empty() || sizes.size() >= axes.size()),
          "its output_padding or output_shape is not for {} axes", axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Reach& axis = axes[i];
    axis.after -= extra[i];
    if (sizes.empty() && !auto_pad_of(n).starts_with("SAME")) continue;
    const bool grows = sizes.empty() && extra[i] > 0 &&
                       n.builder.reads_otherwise(Ambiguity::same_with_output_padding);
    const std::int64_t wanted = sizes.empty() ? axis.size * axis.stride + (grows ? extra[i] : 0)
                                              : sizes[sizes.size() - axes.size() + i];
    const std::int64_t cut = std::max<std::int64_t>(full_size(axis) + extra[i] - wanted, 0);
    const bool is_swapped =
        n.opset < 11 && n.builder.reads_otherwise(Ambiguity::early_transposed_pads);
    axis.before = (auto_pad_of(n) == "SAME_UPPER") != is_swapped ? cut / 2 : cut - cut / 2;
    axis.after = full_size(axis) - wanted - axis.before;
  }
  const Wire y = spread(n[0], n[1], axes, n.integer("group", 1));
  return n.optional(2) ? y + along(n[2], 1, y.rank()) : y;
}

/// A product of matrices in integers, for a result of that shape.
Wire convolved_by_patches(const Site& n, const Wire& x, const Wire& w, const Shape& shape) {
  const std::vector<Reach> axes = reaches_of(n, x, taps_of(w));
  // Each spatial axis becomes the cells of its first tap, then those of its second, and so on.
  Wire patches = x;
  for (int axis = 2; const Reach& reach : axes) {
    const Wire places =
        iota(x, reach.taps, 0, 2) * reach.dilation + iota(x, reach.outputs()) * reach.stride;
    patches =
        op("gather", {padded(patches, axis, {reach.before, reach.after}), reshaped(places, {-1})},
           AxisOptions{axis});
    ++axis;
  }
  // The taps of one axis after another join the channels.
  std::int64_t cells = 1;
  for (std::int64_t channels = x.size(1); const Reach& reach : axes) {
    patches =
        permuted(reshaped(patches, {x.size(0), channels, cells, reach.taps, -1}), {0, 1, 3, 2, 4});
    channels *= reach.taps;
    cells *= reach.outputs();
  }
  const std::int64_t groups = n.integer("group", 1);
  return reshaped(matrix_product(reshaped(w, {groups, w.size(0) / groups, -1}),
                                 reshaped(patches, {x.size(0), groups, -1, cells})),
                  shape);
}

Wire integer_conv(const Site& n, const Wire& x, const Wire& x_zero, const Wire& w,
                  const Wire& w_zero) {
  if (const std::optional<ByteProduct> bytes = byte_conv(n, x, w)) {
    if (Wire sums = bytes->exactly(x, x_zero, w, w_zero)) return sums;
  }
  const Wire image = (x_zero ? x - reshaped(x_zero, {}) : x).as(ElementType::int32);
  const Wire filter = (w_zero ? w - along(w_zero, 0, w.rank()) : w).as(ElementType::int32);
  const auto in_floats = [&](const Wire& a, const Wire& b) { return convolved(n, a, b, {}); };
  const Shape shape = in_floats(as_float(x), as_float(w)).shape();
  const std::int64_t depth = w.shape().elements(1, w.rank());
  const std::int64_t terms = shape.elements() * depth;
  return terms > 0 && terms <= most_integer_terms && !n.builder.is_literal()
             ? convolved_by_patches(n, image, filter, shape)
             : integer_product(image, filter, depth, in_floats);
}

Wire lower_quantised_conv(const Site& n) {
  const int rank = n[0].rank();
  const Wire sums = integer_conv(n, n[0], n[2], n[3], n[5]);
  guard_against_halves(sums);
  const Wire biased = n.optional(8) ? sums + along(n[8], 1, rank) : sums;
  return quantised(as_float(biased) * (n[1] * along(n[4], 1, rank) / n[6]), n[7], n[7].type);
}

Results lower_causal_conv(const Site& n) {
  const std::int64_t taps = n[1].size(2);
  const Wire x = n.optional(3) ? joined({n[3], n[0]}, 2) : padded(n[0], 2, {taps - 1, 0});
  const Wire y = convolved(x, n[1], n.optional(2), {{x.size(2), taps}}, x.size(1));
  const bool is_plain = n.choice("activation", {"none", "silu", "swish"}) == "none";
  return {is_plain ? y : y * y("sigmoid"), part(x, 2, x.size(2) - taps + 1, taps - 1)};
}

}  // namespace

void add_convolutions(Lowerings& table) {
  table["Conv"] = lower_conv;
  table["ConvTranspose"] = lower_conv_transpose;
  table["ConvInteger"] = [](const Site& n) {
    return integer_conv(n, n[0], n.optional(2), n[1], n.optional(3));
  };
  table["QLinearConv"] = lower_quantised_conv;
  table["CausalConvWithState"] = lower_causal_conv;
}

}  // namespace lockstep::lowering
