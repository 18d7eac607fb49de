#include "common/ops/quantised.h"

#include "common/ops/composites.h"
#include "engine_gl/kernels/images.h"

namespace lockstep::gl {
namespace {

/// A launch of a body that uses lib/codes.glsl.
Launch codes_launch(Workspace& workspace, std::string_view kernel, const Packed& words,
                    const Packed& scales, const std::optional<Packed>& zeros,
                    const DequantiseOptions& options) {
  Launch launch(workspace, kernel);
  launch.define("BITS", std::to_string(options.bits))
      .input("words", words)
      .input("scales", scales)
      .input("zeros", zeros)
      .uniform("u_has_zeros", zeros.has_value())
      .uniform("u_block_words", options.block * options.bits / word_bits);
  return launch;
}

Packed dequantise(Workspace& workspace, const Args& args) {
  return codes_launch(workspace, "dequantise", args[0], args[1], args.optional(2),
                      args.options<DequantiseOptions>())
      .run(args.result, Role::result);
}

Packed quantised_matmul(Workspace& workspace, const Args& args) {
  workspace.paths().took("matmul.quantised");
  const auto& options = args.options<QuantisedMatmul>();
  Launch launch =
      codes_launch(workspace, "matmul_quantised", args[1], args[QuantisedMatmul::scales_operand],
                   args.optional(QuantisedMatmul::zeros_operand), options.weights);
  const std::int64_t words = ceil_div(args[0].shape[-1] * options.weights.bits, word_bits);
  return Epilogue(args, options.matmul)
      .bind(launch, args.result.shape)
      .input("a", args[0])
      .fold(args.result, Role::result, {1, 1, words});
}

Tile integer_tile(const ConvGeometry& conv, const Settings& settings) {
  const bool pays = conv.result().nhwc().elements() >= settings.tile_work / conv.depth();
  return pays && settings.stage != Stage::fragment ? Tile{2, 2} : Tile{};
}

Packed convolve_bytes(Workspace& workspace, const Packed& x, const Packed& words,
                      const std::optional<Packed>& given_zero, const ConvGeometry& conv) {
  const TensorSpec result{conv.result().nhwc(), DType::int32};
  if (!x.storage) return fill(workspace, result, 0, Role::result);
  const Packed zero = given_zero.value_or(Packed{{}, DType::int32});
  // Whole texels of words, so that only this draw has to mind the last channels.
  const std::int64_t texels = ceil_div(x.shape[3], 2 * word_bytes);
  const Packed bytes = Launch(workspace, "narrow")
                           .input("x", x)
                           .input("zero", zero)
                           .run({x.shape.with(3, 2 * texels), DType::int32}, Role::temporary);
  const Tile tile = integer_tile(conv, workspace.settings());
  workspace.paths().took(tile.blocks() > 1 ? Path("integer.tiled") : Path("integer.single"));
  return window_launch(workspace, "conv_integer", conv.window)
      .input("x", bytes)
      .input("w", words)
      .input("zero", zero)
      .tiled(tile)
      .fold(result, Role::result, {conv.window.rows.taps, conv.window.columns.taps, texels});
}

template <class Options>
Packed integer_product(Workspace& workspace, const Args& args) {
  const ConvGeometry conv = integer_geometry(args[0].shape, args[1].shape, args.options<Options>());
  const Image& image = conv.window.image;
  const Packed x = to_nhwc(workspace, args[0].as(image.shape()), image.layout);
  const Packed sums = convolve_bytes(workspace, x, args[1], args.optional(zero_operand), conv);

  Chain chain;
  std::vector<Packed> operands;
  const auto source_for = [&](const Packed& operand) {
    operands.push_back(operand);
    return Chain::Source::operand(static_cast<int>(operands.size()) - 1, operand.dtype);
  };
  std::vector given{source_for(from_nhwc(workspace, sums, conv.result()).as(args.result.shape))};
  if (std::optional<Packed> scales = args.optional(scales_operand)) {
    if (image.layout == Layout::nchw)
      scales = reshape(workspace, *scales, {scales->shape[0], 1, 1});
    given = {
        chain.add(scaling_chain(args.options<Options>().factor), {given[0], source_for(*scales)})};
  }
  for (std::size_t i = 1; i < args.chained.size(); ++i)
    given.push_back(source_for(Packed::of(args.chained[i])));
  if (args.chain != nullptr) chain.add(*args.chain, given);
  return chain.empty() ? operands[0] : run_chain(workspace, chain, operands, args.result);
}

}  // namespace

void add_quantised_kernels(Kernels& kernels) {
  kernels["dequantise"] = dequantise;
  kernels[QuantisedMatmul::op().name] = quantised_matmul;
  kernels["integer_matmul"] = integer_product<IntegerMatmulOptions>;
  kernels["integer_conv2d"] = integer_product<IntegerConvOptions>;
}

}  // namespace lockstep::gl
