// ONNX's rules that our lowerings do not need. A user's model may break them, as the engines that
// it was tried on allow. One that we generate or shrink may not, or we would blame an engine for
// it.

#include "common/onnx/lowerings/lowerings.h"
#include "common/onnx/lowerings/windows.h"
#include "common/ops/axes.h"

namespace lockstep::lowering {
namespace {

using Rule = std::function<void(const Site&)>;

Rule per_channel(std::size_t first, std::size_t last, int least_rank) {
  return [=](const Site& n) {
    require(n[0].rank() >= least_rank, "its input has too few axes");
    for (std::size_t i = first; i <= last; ++i)
      require(n[i].shape() == Shape{n[0].size(1)}, "its input {} is not one for each channel", i);
  };
}

Rule fitting_first(std::size_t first, std::size_t last) {
  return [=](const Site& n) {
    for (std::size_t i = first; i <= last && n.optional(i); ++i)
      require(broadcast(n[0].shape(), n[i].shape()) == n[0].shape(), "its input {} is too large",
              i);
  };
}

void gemm_shapes(const Site& n) {
  require(n[0].rank() == 2 && n[1].rank() == 2, "it takes matrices");
  require(n.opset >= 11 || n.optional(2), "it needs its third input before opset 11");
  const Shape product{n[0].size(n.flag("transA") ? 1 : 0), n[1].size(n.flag("transB") ? 0 : 1)};
  require(!n.optional(2) || broadcast(product, n[2].shape()) == product, "its C is too large");
}

void bias_of_convolution(const Site& n, std::int64_t channels) {
  require(!n.optional(2) || n[2].shape() == Shape{channels},
          "its bias is not one for each channel");
}

Dims taps_in(const Wire& filter) {
  return collect<std::int64_t>(last_axes(filter, 2),
                               [&](std::int64_t axis) { return filter.size(axis); });
}

void window_fits(const Site& n, const Dims& taps) {
  for (const Reach& axis : reaches_of(n, n[0], taps))
    require(axis.span() <= axis.size + axis.before + axis.after,
            "its window is larger than its input");
}

void convolution_shapes(const Site& n) {
  bias_of_convolution(n, n[1].size(0));
  window_fits(n, taps_in(n[1]));
}

void transposed_window(const Site& n) {
  bias_of_convolution(n, n[1].size(1) * n.integer("group", 1));
  const std::vector<Reach> axes = stated_reaches(n, n[0], taps_in(n[1]));
  const Dims extra = n.integers("output_padding", Dims(axes.size()));
  const Dims sizes = n.integers("output_shape", Dims());
  for (std::size_t i = 0; i < std::min(axes.size(), extra.size()); ++i) {
    require(sizes.size() != axes.size() ||
                sizes[i] <= (axes[i].size - 1) * axes[i].stride + axes[i].span() + extra[i],
            "its output_shape is too large");
    require(sizes.size() != axes.size() || sizes[i] >= axes[i].size,
            "its output_shape is smaller than its input");
    require(extra[i] < std::max(axes[i].stride, axes[i].dilation),
            "its output_padding is too large");
    require(!auto_pad_of(n).starts_with("SAME") || axes[i].span() >= axes[i].stride,
            "its pads would be below 0");
  }
}

/// The scales and zero points of a quantised product's weights, which have their results on `axis`.
Rule for_each_result(std::size_t weights, int axis, const std::vector<std::size_t>& positions) {
  return [=](const Site& n) {
    if (axis == 0) window_fits(n, taps_in(n[weights]));
    for (const std::size_t i : positions) {
      require(!n.optional(i) || n[i].rank() != 1 || n[i].size(0) == n[weights].size(axis),
              "its input {} is not one for each result", i);
    }
  };
}

/// ONNX's reference takes a vector of one scale for per-tensor quantisation, which has no blocks.
void quantisation_blocks(const Site& n) {
  require(n.integer("block_size", 0) == 0 || n[1].shape() != Shape{1},
          "it has a block_size, but one scale for the whole tensor");
}

Rule recurrent_shapes(std::int64_t gates) {
  return [=](const Site& n) {
    const std::int64_t ways =
        n.choice("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional" ? 2 : 1;
    const std::int64_t width = n.integer("hidden_size");
    const std::int64_t batch = n[0].size(n.flag("layout") ? 0 : 1);
    const Shape state = n.flag("layout") ? Shape{batch, ways, width} : Shape{ways, batch, width};
    const std::array<Shape, 8> shapes{n[0].shape(),
                                      {ways, gates * width, n[0].size(2)},
                                      {ways, gates * width, width},
                                      {ways, 2 * gates * width},
                                      {batch},
                                      state,
                                      state,
                                      {ways, 3 * width}};
    for (std::size_t i = 0; i < shapes.size(); ++i)
      require(!n.optional(i) || n[i].shape() == shapes[i], "its input {} does not fit", i);
  };
}

void rotary_caches(const Site& n) {
  const std::int64_t length = n[0].size(-2);
  const std::int64_t depth = n[0].size(-1) / (n[0].rank() == 3 ? n.integer("num_heads") : 1);
  const std::int64_t turned = n.integer("rotary_embedding_dim", 0);
  const std::int64_t half = (turned == 0 ? depth : turned) / 2;
  require(depth % 2 == 0 && n[1].shape() == n[2].shape() && n[1].size(-1) == half &&
              (n.optional(3) ? n[1].rank() == 2 && n[3].shape() == Shape{n[0].size(0), length}
                             : n[1].shape() == Shape{n[0].size(0), length, half}),
          "its caches do not fit");
}

void attention_shapes(const Site& n) {
  require(n[0].size(0) == n[1].size(0) && n[1].shape().with(-1, 1) == n[2].shape().with(-1, 1),
          "its keys or values do not fit");
  require(static_cast<bool>(n.optional(4)) == static_cast<bool>(n.optional(5)),
          "it has half a past");
  const std::int64_t keys = n[1].size(-2) + (n.optional(4) ? n[4].size(2) : 0);
  require(!n.optional(3) || n[3].size(-1) == keys || n.opset >= 24, "its mask does not fit");
}

/// Those operands that are given each have one element for each column of the operand `of`.
Rule along_columns(std::size_t of, const std::vector<std::size_t>& positions) {
  return [=](const Site& n) {
    for (const std::size_t i : positions)
      require(!n.optional(i) || n[i].shape() == Shape{n[of].size(-1)}, "its input {} does not fit",
              i);
  };
}

Rule skip_norm_shapes(const std::vector<std::size_t>& vectors) {
  return [=](const Site& n) {
    require(n[0].rank() == 3 &&
                (n[1].shape() == n[0].shape() || n[1].shape() == n[0].shape().with(0, 1)),
            "its skip does not fit");
    along_columns(0, vectors)(n);
  };
}

void embedding_shapes(const Site& n) {
  along_columns(2, {5, 6})(n);
  for (const std::size_t i : {1, 7, 8})
    require(!n.optional(i) || n[i].shape() == n[0].shape(), "its input {} does not fit", i);
  for (const std::size_t i : {3, 4})
    require(!n.optional(i) || n[i].size(-1) == n[2].size(-1), "its input {} does not fit", i);
}

void grouped_caches(const Site& n) {
  require(static_cast<bool>(n.optional(3)) == static_cast<bool>(n.optional(4)) &&
              (!n.optional(3) || n[3].shape() == n[4].shape()),
          "its caches do not fit");
}

void pool_window(const Site& n) {
  const Dims taps = n.integers("kernel_shape");
  const Dims pads = n.integers("pads", Dims());
  for (std::size_t i = 0; i < pads.size(); ++i)
    require(pads[i] < taps.at(i % taps.size()), "its pads must be smaller than its window");
  window_fits(n, taps);
  for (const Reach& axis : reaches_of(n, n[0], taps))
    require(
        axis.dilation <= axis.size || axis.before + axis.after == 0 || auto_pad_of(n) != "NOTSET",
        "a window may hold only padding");
}

void not_of_nothing(const Site& n) {
  require(n.opset >= 20 || n[0].shape().elements() > 0, "its input is empty");
}

void resizing(const Site& n) {
  if (n.opset < 11) return;
  const auto axes = std::ssize(n.integers("axes", last_axes(n[0], 0)));
  const std::int64_t region = n.optional(1) ? n[1].shape().elements() : 0;
  require(region == 0 || region == 2 * axes, "its region is not for {} axes", axes);
  require(!n.optional(3) || std::ranges::count(integers_of(n[3]), 0) == 0, "it leaves nothing");
}

void reversed_lengths(const Site& n) {
  require(n[1].shape() == Shape{n[0].size(n.integer("batch_axis", 1))}, "its lengths do not fit");
  n.builder.guard(n[1] > 0);
}

void split_parts(const Site& n) {
  if (const std::optional<Dims> sizes = n.integers_from("split", 1))
    return require(sizes->size() == n.results, "it has not one output for each part");
  require(n.opset < 18 ? n[0].size(n.integer("axis", 0)) % static_cast<std::int64_t>(n.results) == 0
                       : n.has("num_outputs"),
          "it does not say how to split");
}

void pads_fit(const Site& n) {
  const bool reflects = n.choice("mode", {"constant", "reflect", "edge", "wrap"}) == "reflect";
  const Dims pads = n.integers_from("pads", 1).value_or(Dims());
  const Dims axes = n.integers_from("axes", 3).value_or(last_axes(n[0], 0));
  for (std::size_t i = 0; i < axes.size() && pads.size() == 2 * axes.size(); ++i) {
    const auto [least, most] = std::minmax(pads[i], pads[i + axes.size()]);
    const std::int64_t left =
        n[0].size(axes[i]) + std::min<std::int64_t>(least, 0) + std::min<std::int64_t>(most, 0);
    require(left >= 0, "it cuts more than there is");
    require(!reflects || (most < n[0].size(axes[i]) && (most <= 0 || most < left)),
            "it reflects more than there is");
  }
}

const std::map<std::string, Rule, std::less<>>& rules() {
  static const std::map<std::string, Rule, std::less<>> all{
      {"BatchNormalization",
       [](const Site& n) {
         if (n.flag("spatial", true)) per_channel(1, 4, 2)(n);
       }},
      {"InstanceNormalization", per_channel(1, 2, 3)},
      {"GroupNormalization",
       [](const Site& n) {
         if (n.opset >= 21) per_channel(1, 2, 3)(n);
       }},
      {"LayerNormalization", fitting_first(1, 2)},
      {"RMSNormalization", fitting_first(1, 1)},
      {"PRelu",
       [](const Site& n) {
         if (n.opset >= 7) fitting_first(1, 1)(n);
       }},
      {"Gemm", gemm_shapes},
      {"Conv", convolution_shapes},
      {"ConvTranspose", transposed_window},
      {"ConvInteger", for_each_result(1, 0, {3})},
      {"QLinearConv", for_each_result(3, 0, {4, 5, 8})},
      {"MatMulInteger", for_each_result(1, -1, {3})},
      {"QLinearMatMul", for_each_result(3, -1, {4, 5})},
      {"QuantizeLinear", quantisation_blocks},
      {"DequantizeLinear", quantisation_blocks},
      {"RNN", recurrent_shapes(1)},
      {"GRU", recurrent_shapes(3)},
      {"LSTM", recurrent_shapes(4)},
      {"RotaryEmbedding", rotary_caches},
      {"Attention", attention_shapes},
      {"SimplifiedLayerNormalization", along_columns(0, {1})},
      {runtime_prefix + "BiasGelu", along_columns(0, {1})},
      {runtime_prefix + "FastGelu", along_columns(0, {1})},
      {runtime_prefix + "FusedGemm", gemm_shapes},
      {runtime_prefix + "FusedConv", convolution_shapes},
      {runtime_prefix + "SkipLayerNormalization", skip_norm_shapes({2, 3, 4})},
      {runtime_prefix + "SkipSimplifiedLayerNormalization", skip_norm_shapes({2, 3})},
      {runtime_prefix + "EmbedLayerNormalization", embedding_shapes},
      {runtime_prefix + "GroupQueryAttention", grouped_caches},
      {runtime_prefix + "Attention", along_columns(1, {2})},
      {runtime_prefix + "DynamicQuantizeMatMul", along_columns(1, {4})},
      {runtime_prefix + "MatMulIntegerToFloat", along_columns(1, {6})},
      {runtime_prefix + "MatMulNBits",
       [](const Site& n) {
         require(!n.optional(5) || n[5].shape() == Shape{n.integer("N")}, "its bias does not fit");
       }},
      {"MaxPool", pool_window},
      {"AveragePool", pool_window},
      {"LpPool", pool_window},
      {"ReduceMax", not_of_nothing},
      {"ReduceMin", not_of_nothing},
      {"Resize", resizing},
      {"ReverseSequence", reversed_lengths},
      {"Split", split_parts},
      {"Pad", pads_fit},
      {"MaxUnpool",
       [](const Site& n) { require(n[0].shape() == n[1].shape(), "its indices do not fit"); }},
      {"DynamicQuantizeLinear",
       [](const Site& n) { n.builder.guard(n[0]("abs")("max", ReduceOptions{}) > 0); }}};
  return all;
}

}  // namespace

Results lowered(const std::string& op, const Site& site) {
  require(lowerings().contains(op), "lockstep lacks this op");
  try {
    // Their guards hold in any transcript.
    if (site.builder.is_literal() && rules().contains(op)) rules().at(op)(site);
  } catch (const InvalidArgument&) {
    if (site.builder.is_strict()) throw;
  }
  return lowerings().at(op)(site);
}

}  // namespace lockstep::lowering
