#include "common/ops/resize.h"

#include "common/ops/window.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

/// `value(0)`, with `weight` of `value(1)` mixed in, as TensorFlow mixes them.
float mixed(float weight, auto value) {
  const float first = value(0);
  return weight == 0 ? first : first + (value(1) - first) * weight;
}

auto resize(Resampling resampling) {
  return [=](Workspace& workspace, const Args& args) {
    const auto& options = args.options<ResizeOptions>();
    const Image image(args[0].shape, Layout::nhwc);
    const auto rows = resize_samples(image.height, options.size[0], options, resampling);
    const auto columns = resize_samples(image.width, options.size[1], options, resampling);
    const std::int64_t line = image.width * image.channels;
    Array y = workspace.allocate(args.result);
    const std::int64_t resized_line = options.size[1] * image.channels;
    workspace.in_parallel(
        image.batch * options.size[0], resized_line, [=, x = args[0]](Share share) {
          float* into = data(y) + share.first * resized_line;
          for (std::int64_t at = share.first; at < share.end; ++at) {
            const Sample& row = rows[at % rows.size()];
            const float* top = data(x) + (at / std::ssize(rows) * image.height + row.source) * line;
            for (const Sample& column : columns) {
              for (std::int64_t c = 0; c < image.channels; ++c) {
                *into++ = mixed(row.weight, [&](int down) {
                  return mixed(column.weight, [&](int across) {
                    return top[down * line + (column.source + across) * image.channels + c];
                  });
                });
              }
            }
          }
        });
    return y;
  };
}

}  // namespace

void add_resize_kernels(Kernels& kernels) {
  kernels["resize_bilinear"] = resize(Resampling::bilinear);
  kernels["resize_nearest"] = resize(Resampling::nearest);
}

}  // namespace lockstep::cpu
