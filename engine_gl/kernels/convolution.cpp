#include "engine_gl/kernels/images.h"
#include "engine_gl/planning/products.h"

namespace lockstep::gl {
namespace {

bool varies_by_position(const Packed& operand) {
  return operand.shape.elements() > Packing(operand.shape).columns;
}

/// How the pixels of an image become the rows of a matrix.
enum class Rows : std::uint8_t {
  /// A view. After each line of an odd width comes a phantom row, which is that line's padding,
  /// and whose product lands in the result's padding.
  with_phantoms,
  /// A reshape, which for an odd width is a repack each way.
  exact,
};

/// [N, H, W, C] x [C, O], or x [O, C] transposed.
Packed multiply_pixels(Workspace& workspace, const Packed& image, const Packed& weights,
                       Epilogue epilogue, Rows rows, bool transposed = false) {
  const auto product_of = [&](const Packed& left) {
    return multiply(workspace, left, weights,
                    {left.shape, weights.shape, {.transpose_b = transposed}}, epilogue);
  };
  const Packing packing(image.shape);
  const Shape result = image.shape.with(-1, weights.shape[transposed ? -2 : -1]);
  const std::int64_t viewed_rows = packing.batch * 2 * packing.block_rows();
  const bool is_view = rows == Rows::with_phantoms || packing.rows % 2 == 0;
  // Such an operand lines up only with [N, H, W, O], so the lines stay a batch of matrices.
  if (epilogue.has_operand_that([&](const Packed& operand) {
        return varies_by_position(operand) &&
               !(is_view && operand.shape.elements() == result.elements());
      }))
    return product_of(image);
  epilogue.change_operands([&](const Packed& operand) {
    return operand.as(varies_by_position(operand) ? Shape{viewed_rows, result[-1]}
                                                  : Shape{operand.shape.elements()});
  });

  if (rows == Rows::with_phantoms)
    return product_of(image.as({viewed_rows, packing.columns})).as(result);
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
  return epilogue.bind(launch, conv.result().nhwc())
      .input("x", x)
      .input("w", w)
      .uniform("u_group_outputs", conv.group_outputs())
      .fold({conv.result().nhwc()}, Role::result,
            {conv.window.rows.taps, conv.window.columns.taps, conv.group_inputs()});
}

Packed convolve_in_tiles(Workspace& workspace, const Packed& x, const Packed& w,
                         const ConvGeometry& conv, const Epilogue& epilogue, Layout layout) {
  workspace.paths().took("conv.tiled");
  const Settings& settings = workspace.settings();
  const std::int64_t depth = conv.group_inputs();
  Launch launch = window_launch(workspace, "conv_tiled", conv.window);
  launch.input("x", x).input("w", w);
  if (layout == Layout::nchw) {
    workspace.paths().took("conv.planes");
    launch.define("IN_PLANES", "1");
  }
  if (takes_three_taps(conv, settings)) {
    workspace.paths().took("conv.three_taps");
    launch.define("STEPS_IN_TURN", "3").uniform("u_last_terms", 2 - depth % 2);
  } else {
    bind_depth(launch, depth, steps_in_turn(depth, settings));
  }
  const ProductTile tile = plan_tile(conv.result().nhwc(), conv.depth(), is_half(w), settings);
  return epilogue.after_tiles(workspace, launch, workspace.product_tile(tile), conv.result().nhwc(),
                              tiled_conv_steps(conv));
}

Packed convolve_channels(Workspace& workspace, const Packed& x, const Packed& w,
                         const ConvGeometry& conv, const Epilogue& epilogue) {
  Launch launch = window_launch(workspace, "depthwise", conv.window);
  return epilogue.after_tiles(workspace, launch.input("x", x).input("w", w),
                              workspace.line_tile(plan_line(true, workspace.settings())),
                              conv.result().nhwc(), tiled_conv_steps(conv));
}

Packed convolve(Workspace& workspace, const Packed& x, const Packed& filter,
                const ConvGeometry& conv, const Epilogue& epilogue) {
  const ConvPath path = plan_conv(conv, workspace.settings());
  const Shape shape = path == ConvPath::depthwise
                          ? Shape{conv.window.rows.taps, conv.window.columns.taps, conv.outputs}
                          : conv.filter();
  const Packed w = filter.shape == shape ? filter : reshape(workspace, filter, shape);
  const Shape matrix{conv.depth(), conv.outputs};
  switch (path) {
    case ConvPath::tiled: return convolve_in_tiles(workspace, x, w, conv, epilogue, Layout::nhwc);
    case ConvPath::depthwise:
      workspace.paths().took("conv.depthwise");
      return convolve_channels(workspace, x, w, conv, epilogue);
    case ConvPath::pointwise:
      workspace.paths().took("conv.pointwise");
      return multiply_pixels(workspace, x, w.as(matrix), epilogue, Rows::exact);
    case ConvPath::pointwise_odd:
      workspace.paths().took("conv.pointwise_odd");
      return multiply_pixels(workspace, x, w.as(matrix), epilogue, Rows::with_phantoms);
    case ConvPath::im2col:
      workspace.paths().took("conv.im2col");
      return multiply_pixels(workspace, im2col(workspace, x, conv), reshape(workspace, w, matrix),
                             epilogue, Rows::with_phantoms);
    default:
      workspace.paths().took("conv.direct");
      return convolve_directly(workspace, x, w, conv, epilogue);
  }
}

/// Each pixel of a column shares its texels with padding, so the column is run as a line.
Packed convolve_column(Workspace& workspace, const Packed& x, const Packed& filter,
                       const ConvGeometry& conv, const Epilogue& epilogue) {
  workspace.paths().took("conv.column");
  const auto laid_flat = [&](const Packed& image) {
    const Shape shape = image.shape.padded_to(4);
    return reshape(workspace, image, {shape[0], 1, shape[1], shape[3]});
  };
  ConvGeometry line = conv;
  std::swap(line.window.rows, line.window.columns);
  std::swap(line.window.image.height, line.window.image.width);
  Epilogue after = epilogue;
  after.change_operands(laid_flat);
  return reshape(workspace, convolve(workspace, laid_flat(x), filter, line, after),
                 conv.result().nhwc());
}

template <class Options>
Packed forward(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Options>();
  const ConvGeometry conv(args.image_shape(), args[1].shape, options);
  Epilogue epilogue(args, options);
  // A rank-1 operand runs along the channels under either layout, but not that of a chain.
  for (Packed& operand : epilogue.chained) operand = operand.as(operand.shape.padded_to(4));
  epilogue.change_operands([&](const Packed& operand) {
    return operand.shape.rank() <= 1 ? operand : to_nhwc(workspace, operand, options.layout);
  });
  const Packed filter = workspace.as_weights(args[1]);
  if (args.takes_planes && reads_planes(conv, workspace.settings()))
    return convolve_in_tiles(workspace, args[0], filter, conv, epilogue, Layout::nchw);
  const Packed x = to_nhwc(workspace, args[0], args.takes_planes ? Layout::nchw : options.layout);
  const auto kernel = lays_column_flat(conv, workspace.settings()) ? convolve_column : convolve;
  return from_nhwc(workspace, kernel(workspace, x, filter, conv, epilogue), conv.result());
}

Packed image_gradient(Workspace& workspace, const Packed& dy, const Packed& w,
                      const ConvGeometry& conv) {
  const TensorSpec dx{conv.window.image.nhwc()};
  if (!gradient_uses_patches(conv, workspace.settings())) {
    workspace.paths().took("conv_transpose.direct");
    return window_launch(workspace, "conv_transpose_direct", conv.window)
        .define("GROUPED", conv.groups > 1 ? "true" : "false")
        .input("dy", dy)
        .input("w", w)
        .uniform("u_group_outputs", conv.group_outputs())
        .fold(dx, Role::result, gradient_loops(conv.window, conv.group_outputs()));
  }
  workspace.paths().took("conv_transpose.col2im");
  Epilogue unrounded;
  unrounded.role = Role::temporary;
  const Packed weights = reshape(workspace, w, {conv.depth(), conv.outputs});
  return window_launch(workspace, "col2im", conv.window)
      .input("patches",
             multiply_pixels(workspace, dy, weights, unrounded, Rows::with_phantoms, true))
      .fold(dx, Role::result, gradient_loops(conv.window));
}

Packed conv2d_transpose(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Conv2dTransposeOptions>();
  const ConvGeometry conv(args[1].shape, options);
  const Packed dy = to_nhwc(workspace, args[0], options.layout);
  return from_nhwc(workspace, image_gradient(workspace, dy, args[1], conv), conv.window.image);
}

Packed conv2d_backprop_filter(Workspace& workspace, const Args& args) {
  const auto& options = args.options<BackpropFilterOptions>();
  const ConvGeometry conv(args[0].shape, options);
  const Packed x = to_nhwc(workspace, args[0], options.layout);
  const Packed dy = to_nhwc(workspace, args[1], options.layout);
  if (!gradient_uses_patches(conv, workspace.settings())) {
    workspace.paths().took("conv_filter.direct");
    return window_launch(workspace, "conv_filter_direct", conv.window)
        .input("x", x)
        .input("dy", dy)
        .fold(args.result, Role::result, {dy.shape[0], dy.shape[1], dy.shape[2]});
  }
  workspace.paths().took("conv_filter.im2col");
  // The pixels are the inner axis here, so phantom rows would be summed: both are reshaped.
  const std::int64_t pixels = conv.window.output_pixels();
  const Packed patches = reshape(workspace, im2col(workspace, x, conv), {pixels, conv.depth()});
  const Packed gradients = reshape(workspace, dy, {pixels, conv.outputs});
  const MatmulGeometry product(patches.shape, gradients.shape, {.transpose_a = true});
  return reshape(workspace, multiply(workspace, patches, gradients, product, {}),
                 args.result.shape);
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) {
  kernels["conv2d"] = forward<Conv2dOptions>;
  kernels["depthwise_conv2d"] = forward<DepthwiseOptions>;
  kernels["conv2d_transpose"] = conv2d_transpose;
  kernels["conv2d_backprop_filter"] = conv2d_backprop_filter;
}

}  // namespace lockstep::gl
