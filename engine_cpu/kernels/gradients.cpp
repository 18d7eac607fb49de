// The gradients of a convolution.

#include "engine_cpu/kernels/images.h"
#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// A line of dy times a row of the filter is a row of patches, which is added to one line of dx.
/// Each thread has lines of dx to itself.
class Spreader {
 public:
  Spreader(Workspace& workspace, const Array& dy, const Array& w, const Array& dx,
           const ConvGeometry& conv)
      : routines_(workspace.routines),
        dy_(dy),
        dx_(dx),
        conv_(conv),
        width_(conv.window.columns.taps * conv.group_inputs()),
        band_(std::clamp<std::int64_t>(workspace.options.band_elements / width_, 1,
                                       conv.window.columns.outputs)),
        filters_(workspace, w,
                 {conv.window.rows.taps * conv.groups,
                  [conv, width = width_](std::int64_t i) {
                    return i / conv.groups * width * conv.outputs +
                           i % conv.groups * conv.group_outputs();
                  },
                  1, conv.outputs},
                 conv.group_outputs(), width_, conv.window.output_pixels()),
        room_(workspace.allocate({{workspace.shares_of(lines(), cost()), band_, width_}})) {
    if (band_ < conv.window.columns.outputs) workspace.paths.took("bands");
  }

  std::int64_t lines() const { return conv_.window.image.batch * conv_.window.rows.size; }
  std::int64_t cost() const {
    return conv_.window.columns.outputs * width_ * (conv_.groups + conv_.outputs / terms_per_read);
  }

  void operator()(Share share) const {
    const Slide& rows = conv_.window.rows;
    const std::int64_t line_floats = dx_.shape.elements(2, 4);
    for (std::int64_t line = share.first; line < share.end; ++line) {
      std::fill_n(data(dx_) + line * line_floats, line_floats, 0.0F);
      for (std::int64_t tap = 0; tap < rows.taps; ++tap) {
        const auto [row, rest] = std::div(line % rows.size - rows.source(0, tap), rows.stride);
        if (rest == 0 && row >= 0 && row < rows.outputs)
          spread(line / rows.size * rows.outputs + row, tap, data(dx_) + line * line_floats,
                 data(room_) + share.number * band_ * width_);
      }
    }
  }

 private:
  void spread(std::int64_t dy_line, std::int64_t row_tap, float* into, float* patches) const {
    const Slide& columns = conv_.window.columns;
    const std::int64_t channels = conv_.group_inputs();
    const std::int64_t pixel_floats = conv_.window.image.channels;
    for (std::int64_t first = 0; first < columns.outputs; first += band_) {
      const std::int64_t end = std::min(first + band_, columns.outputs);
      for (std::int64_t group = 0; group < conv_.groups; ++group) {
        const float* gradients = data(dy_) + (dy_line * columns.outputs + first) * conv_.outputs +
                                 group * conv_.group_outputs();
        filters_.multiply({.a = {gradients, conv_.outputs},
                           .c = patches,
                           .c_step = width_,
                           .m = end - first,
                           .n = width_},
                          row_tap * conv_.groups + group, 0);
        for (std::int64_t tap = 0; tap < columns.taps; ++tap) {
          const auto first_from = [&](std::int64_t position) {
            const std::int64_t distance =
                std::max<std::int64_t>(position - columns.source(0, tap), 0);
            return std::clamp(ceil_div(distance, columns.stride), first, end);
          };
          const std::int64_t inside = first_from(0);
          const std::int64_t count = first_from(columns.size) - inside;
          if (count == 0) continue;
          routines_.add({patches + (inside - first) * width_ + tap * channels, width_,
                         into + columns.source(inside, tap) * pixel_floats + group * channels,
                         columns.stride * pixel_floats, count, channels});
        }
      }
    }
  }

  const Routines& routines_;
  Array dy_;
  Array dx_;
  ConvGeometry conv_;
  /// Of a row of a patch, in floats; and of a band, in pixels.
  std::int64_t width_;
  std::int64_t band_;
  Factors filters_;
  Array room_;
};

Array conv2d_transpose(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Conv2dTransposeOptions>();
  const ConvGeometry conv(args[1].shape, options);
  const Array dy = to_nhwc(workspace, args[0], options.layout);
  if (!dy.storage) return workspace.zeros(args.result);
  const Array dx = workspace.allocate({conv.window.image.nhwc()});
  const Spreader spreader(workspace, dy, args[1], dx, conv);
  workspace.in_parallel(spreader.lines(), spreader.cost(), spreader);
  return from_nhwc(workspace, dx, conv.window.image);
}

/// The transposed patches times dy, a band of pixels at a time.
Array conv2d_backprop_filter(Workspace& workspace, const Args& args) {
  const auto& options = args.options<BackpropFilterOptions>();
  const ConvGeometry conv(args[0].shape, options);
  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array dy = to_nhwc(workspace, args[1], options.layout);
  Array dw = workspace.zeros(args.result);
  if (!dy.storage) return dw;

  const Routines& routines = workspace.routines;
  const std::int64_t pixels = conv.window.output_pixels();
  const std::int64_t depth = conv.depth();
  const std::int64_t outputs = conv.outputs;
  const std::int64_t band =
      std::clamp<std::int64_t>(8 * workspace.options.band_elements / (depth + outputs), 1, pixels);
  if (band < pixels) workspace.paths.took("bands");
  const Array patches = workspace.allocate({{band, depth}});
  const Array panels = workspace.allocate({{band, outputs + routines.packet_size}});
  workspace.run([=, &routines] {
    for (std::int64_t first = 0; first < pixels; first += band) {
      const std::int64_t count = std::min(band, pixels - first);
      im2col(routines, data(x), conv, 0, first, count, data(patches));
      routines.pack({data(dy) + first * outputs, outputs}, count, outputs, data(panels));
      routines.multiply({.a = {data(patches), 1, depth},
                         .b = data(panels),
                         .c = data(dw),
                         .c_step = outputs,
                         .m = depth,
                         .k = count,
                         .n = outputs,
                         .resumes = true});
    }
  });
  return dw;
}

}  // namespace

void add_gradient_kernels(Kernels& kernels) {
  kernels["conv2d_transpose"] = conv2d_transpose;
  kernels["conv2d_backprop_filter"] = conv2d_backprop_filter;
}

}  // namespace lockstep::cpu
