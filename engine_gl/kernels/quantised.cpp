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

bool can_tile(const Settings& settings) {
  return settings.stage != Stage::fragment && settings.has_spare_registers;
}

/// The blocks of a tile share the fetches of `a`, and the unpacking.
Tile quantised_tile(const Shape& result, std::int64_t depth, std::int64_t words,
                    const Settings& settings) {
  if (result.elements() < settings.tile_work / depth || words > settings.loop_budget ||
      !can_tile(settings))
    return {};
  if (Packing(result).rows > 2) return {2, 2};
  // For a vector, a GPU has too few invocations as it is.
  return settings.device.hardware ? Tile{} : Tile{1, 4};
}

Packed quantised_matmul(Workspace& workspace, const Args& args) {
  const auto& options = args.options<QuantisedMatmul>();
  Launch launch =
      codes_launch(workspace, "matmul_quantised", args[1], args[QuantisedMatmul::scales_operand],
                   args.optional(QuantisedMatmul::zeros_operand), options.weights);
  const std::int64_t words = ceil_div(args[0].shape[-1] * options.weights.bits, word_bits);
  const Tile tile =
      quantised_tile(args.result.shape, args[0].shape[-1], words, workspace.settings());
  workspace.paths().took(tile.blocks() > 1 ? Path("matmul.quantised_tiles")
                                           : Path("matmul.quantised"));
  if (!workspace.settings().has_spare_registers) launch.define("FEW_REGISTERS", "1");
  return Epilogue(args, options.matmul)
      .bind(launch, args.result.shape)
      .input("a", args[0])
      .tiled(tile)
      .fold(args.result, Role::result, {1, 1, words});
}

Tile integer_tile(const ConvGeometry& conv, const Settings& settings) {
  const bool pays = conv.result().nhwc().elements() >= settings.tile_work / conv.depth();
  return pays && can_tile(settings) ? Tile{2, 2} : Tile{};
}

/// All that follows the sums of an integer product: its scales, and what compiling has fused to it.
struct AfterSums {
  AfterSums(Workspace& workspace, const Args& args, double factor, Layout layout) {
    const auto source_for = [&](const Packed& operand) {
      operands.push_back(operand);
      return Chain::Source::operand(static_cast<int>(operands.size()) - 1, operand.dtype);
    };
    std::vector given{source_for({args.result.shape, DType::int32})};
    if (std::optional<Packed> scales = args.optional(scales_operand)) {
      if (layout == Layout::nchw) scales = reshape(workspace, *scales, {scales->shape[0], 1, 1});
      given = {chain.add(scaling_chain(factor), {given[0], source_for(*scales)})};
    }
    for (std::size_t i = 1; i < args.chained.size(); ++i)
      given.push_back(source_for(Packed::of(args.chained[i])));
    if (args.chain != nullptr) chain.add(*args.chain, given);
  }

  Packed run(Workspace& workspace, const Packed& sums, const TensorSpec& result) {
    operands[0] = sums.as(result.shape);
    return chain.empty() ? operands[0] : run_chain(workspace, chain, operands, result);
  }

  Chain chain;
  /// The first stands for the sums.
  std::vector<Packed> operands;
};

/// The channels take whole texels of words, so that only the narrowing has to mind the last ones.
std::int64_t texels_of_pixel(const ConvGeometry& conv) {
  return ceil_div(conv.group_inputs(), 2 * word_bytes);
}

Launch bytes_launch(Workspace& workspace, const Args& args, const ConvGeometry& conv) {
  const Image& image = conv.window.image;
  const Packed x = to_nhwc(workspace, args[0].as(image.shape()), image.layout);
  const Packed zero = args.optional(zero_operand).value_or(Packed{{}, DType::int32});
  const Packed bytes =
      Launch(workspace, "narrow")
          .input("x", x)
          .input("zero", zero)
          .run({x.shape.with(3, 2 * texels_of_pixel(conv)), DType::int32}, Role::temporary);
  const Tile tile = integer_tile(conv, workspace.settings());
  workspace.paths().took(tile.blocks() > 1 ? Path("integer.tiled") : Path("integer.single"));
  Launch launch = window_launch(workspace, "conv_integer", conv.window);
  launch.input("x", bytes).input("w", args[1]).input("zero", zero).tiled(tile);
  return launch;
}

template <class Options>
Packed integer_product(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Options>();
  const ConvGeometry conv = integer_geometry(args[0].shape, args[1].shape, options);
  const Layout layout = conv.window.image.layout;
  AfterSums after(workspace, args, options.factor, layout);
  if (!args[0].storage)
    return after.run(workspace, fill(workspace, {args.result.shape, DType::int32}, 0, Role::result),
                     args.result);

  Launch launch = bytes_launch(workspace, args, conv);
  const Launch::LoopSizes loops{conv.window.rows.taps, conv.window.columns.taps,
                                texels_of_pixel(conv)};
  if (layout == Layout::nhwc && !after.chain.empty() &&
      conv.window.taps() * loops[2] <= workspace.settings().loop_budget) {
    bind_chain(launch, after.chain, after.operands, args.result.shape, true);
    return launch.fold(args.result, Role::result, loops);
  }
  const Packed sums = launch.fold({conv.result().nhwc(), DType::int32}, Role::result, loops);
  return after.run(workspace, from_nhwc(workspace, sums, conv.result()), args.result);
}

}  // namespace

void add_quantised_kernels(Kernels& kernels) {
  kernels["dequantise"] = dequantise;
  kernels[QuantisedMatmul::op().name] = quantised_matmul;
  kernels["integer_matmul"] = integer_product<IntegerMatmulOptions>;
  kernels["integer_conv2d"] = integer_product<IntegerConvOptions>;
}

}  // namespace lockstep::gl
