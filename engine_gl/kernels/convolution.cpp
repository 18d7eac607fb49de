#include "engine_gl/kernels/images.h"
#include "engine_gl/planning/products.h"

namespace lockstep::gl {
namespace {

bool varies_by_position(const std::optional<Packed>& operand) {
  return operand && operand->shape.elements() > Packing(operand->shape).columns;
}

/// How the pixels of an image become the rows of a matrix.
enum class Rows : std::uint8_t {
  /// A view. After each line of an odd width comes a phantom row, which is that line's padding,
  /// and whose product lands in the result's padding.
  with_phantoms,
  /// A reshape, which for an odd width is a repack each way.
  exact,
};

/// [N, H, W, C] x [C, O]
Packed multiply_pixels(Workspace& workspace, const Packed& image, const Packed& weights,
                       Epilogue epilogue, Rows rows) {
  const auto product_of = [&](const Packed& left) {
    return multiply(workspace, left, weights, {left.shape, weights.shape}, epilogue);
  };
  // Such an operand lines up only with [N, H, W, O], so the lines stay a batch of matrices.
  if (varies_by_position(epilogue.bias) || varies_by_position(epilogue.slope)) {
    return product_of(image);
  }
  epilogue.change_operands(
      [](const Packed& operand) { return operand.as({operand.shape.elements()}); });

  const Packing packing(image.shape);
  const Shape result = image.shape.with(-1, weights.shape[-1]);
  if (rows == Rows::with_phantoms) {
    return product_of(image.as({packing.batch * 2 * packing.block_rows(), packing.columns}))
        .as(result);
  }
  const Packed matrix = reshape(workspace, image, {packing.batch * packing.rows, packing.columns});
  return reshape(workspace, product_of(matrix), result);
}

Packed im2col(Workspace& workspace, const Packed& x, const ConvGeometry& conv) {
  if (!x.storage) return fill(workspace, {patches_shape(conv)}, 0, Role::result);
  return window_launch(workspace, "im2col", conv.window)
      .moved_input("x", x)
      .move(patches_shape(conv));
}

Packed convolve_directly(Workspace& workspace, const Packed& x, const Packed& w,
                         const ConvGeometry& conv, const Epilogue& epilogue) {
  Launch launch = window_launch(workspace, "conv_direct", conv.window);
  return epilogue.bind(launch)
      .input("x", x)
      .input("w", w)
      .uniform("u_group_outputs", conv.group_outputs())
      .fold({conv.result().nhwc()}, Role::result,
            {conv.window.rows.taps, conv.window.columns.taps, conv.group_inputs()});
}

Packed convolve(Workspace& workspace, const Packed& x, const Packed& w, const ConvGeometry& conv,
                const Epilogue& epilogue) {
  const Shape matrix{conv.depth(), conv.outputs};
  switch (plan_conv(conv, workspace.settings())) {
    case ConvPath::pointwise:
      workspace.paths().took(Path::conv_pointwise);
      return multiply_pixels(workspace, x, w.as(matrix), epilogue, Rows::exact);
    case ConvPath::pointwise_odd:
      workspace.paths().took(Path::conv_pointwise_odd);
      return multiply_pixels(workspace, x, w.as(matrix), epilogue, Rows::with_phantoms);
    case ConvPath::im2col:
      workspace.paths().took(Path::conv_im2col);
      return multiply_pixels(workspace, im2col(workspace, x, conv), reshape(workspace, w, matrix),
                             epilogue, Rows::with_phantoms);
    default:
      workspace.paths().took(Path::conv_direct);
      return convolve_directly(workspace, x, w, conv, epilogue);
  }
}

Packed conv2d(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Conv2dOptions>();
  const ConvGeometry conv(args[0].shape, args[1].shape, options);
  Epilogue epilogue(args, options);
  // A rank-1 operand runs along the channels under either layout.
  epilogue.change_operands([&](const Packed& operand) {
    return operand.shape.rank() <= 1 ? operand : to_nhwc(workspace, operand, options.layout);
  });
  const Packed x = to_nhwc(workspace, args[0], options.layout);
  return from_nhwc(workspace, convolve(workspace, x, args[1], conv, epilogue), conv.result());
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) { kernels["conv2d"] = conv2d; }

}  // namespace lockstep::gl
