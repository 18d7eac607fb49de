#include "common/ops/quantised.h"

#include "common/ops/composites.h"
#include "engine_cpu/kernels/images.h"
#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// The operands of `dequantise`.
struct QuantisedRows {
  /// For a task.
  Codes from(std::int64_t row) const {
    const std::int64_t blocks = scales.shape[1];
    return {.words = data(words) + row * words.shape[1],
            .word_step = words.shape[1],
            .scales = data(scales) + row * blocks,
            .zeros = zeros ? data(*zeros) + row * blocks : nullptr,
            .middle = static_cast<float>(1 << (options.bits - 1)),
            .blocks = blocks,
            .block = options.block,
            .bits = options.bits};
  }

  Array words;
  Array scales;
  std::optional<Array> zeros;
  DequantiseOptions options;
};

Array dequantise(Workspace& workspace, const Args& args) {
  const QuantisedRows rows{args[0], args[1], args.optional(2), args.options<DequantiseOptions>()};
  Array y = workspace.allocate(args.result);
  const std::int64_t length = y.shape[1];
  workspace.in_parallel(y.shape[0], 4 * length, [=, &routines = workspace.routines](Share share) {
    routines.dequantise(rows.from(share.first), share.size(), length,
                        data(y) + share.first * length);
  });
  return y;
}

Array quantised_matmul(Workspace& workspace, const Args& args) {
  workspace.paths.took("matmul.quantised");
  const auto& options = args.options<QuantisedMatmul>();
  const Array a = args[0];
  const QuantisedRows weights{args[1], args[QuantisedMatmul::scales_operand],
                              args.optional(QuantisedMatmul::zeros_operand), options.weights};
  Array y = workspace.allocate(args.result);
  const std::int64_t k = a.shape[-1];
  const std::int64_t n = weights.words.shape[0];
  const Epilogue epilogue(workspace, {args, options.matmul}, y, n);
  const Bands bands(workspace, 1, y.shape.elements() / n, k, n, epilogue,
                    Bands::Split::panels_if_even);
  const Array room =
      workspace.allocate({{bands.shares, (weights.words.shape[1] + 2 * weights.scales.shape[1]) *
                                             workspace.routines.panel_width}});
  bands.run(epilogue, [=, &routines = workspace.routines](const Band& band, const Epilogue& after) {
    const Codes codes = weights.from(band.column);
    routines.multiply_codes({.a = {data(a) + band.row * k, k},
                             .codes = &codes,
                             .c = data(y) + band.row * n + band.column,
                             .c_step = n,
                             .m = band.rows,
                             .k = k,
                             .n = band.columns,
                             .finish = after.finish(band.column)},
                            data(room) + band.share * room.shape[1]);
  });
  return y;
}

/// The image with four channels in each word.
Array narrowed(Workspace& workspace, const Array& x, const ZeroPoint& zero) {
  const std::int64_t channels = x.shape[3];
  Array words = workspace.allocate({x.shape.with(3, ceil_div(channels, word_bytes)), x.dtype});
  if (!words.storage) return words;
  workspace.in_parallel(
      x.shape.elements(0, 3), ceil_div(channels, 2),
      [=, &routines = workspace.routines](Share share) {
        routines.narrow(data<std::int32_t>(x) + share.first * channels, share.size(), channels,
                        zero.byte(),
                        data<std::uint8_t>(words) + share.first * words.shape[3] * word_bytes);
      });
  return words;
}

/// With words for its elements, it is a convolution like any other.
template <class Options>
Array integer_product(Workspace& workspace, const Args& args) {
  ConvGeometry conv = integer_geometry(args[0].shape, args[1].shape, args.options<Options>());
  const Image image = conv.window.image;
  const ZeroPoint zero{args.optional(zero_operand)};
  const Array x =
      narrowed(workspace, to_nhwc(workspace, args[0].as(image.shape()), image.layout), zero);
  conv.window.image.channels = x.shape[3];
  Factors filters = filters_of(workspace, args[1], conv);
  filters.take_as_bytes(workspace, args[1], zero);

  const bool keeps_order = image.layout == Layout::nhwc;
  const Array y = workspace.allocate(
      {keeps_order ? args.result.shape : conv.result().nhwc(), args.result.dtype});
  Sequel sequel(DType::int32);
  if (const auto scales = args.optional(scales_operand))
    sequel.then(scaling_chain(args.options<Options>().factor), {*scales});
  sequel.then(args);
  for (std::size_t i = sequel.own_operands; i < sequel.operands.size() && !keeps_order; ++i)
    sequel.operands[i] = to_nhwc(workspace, sequel.operands[i], image.layout);
  convolve_by_products(workspace, x, Layout::nhwc, filters, y, conv,
                       Epilogue(workspace, std::move(sequel), y, 0));
  return keeps_order ? y : from_nhwc(workspace, y, conv.result());
}

}  // namespace

void add_quantised_kernels(Kernels& kernels) {
  kernels["dequantise"] = dequantise;
  kernels[QuantisedMatmul::op().name] = quantised_matmul;
  kernels["integer_matmul"] = integer_product<IntegerMatmulOptions>;
  kernels["integer_conv2d"] = integer_product<IntegerConvOptions>;
}

}  // namespace lockstep::cpu
