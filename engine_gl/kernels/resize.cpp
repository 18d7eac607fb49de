#include "common/ops/resize.h"

#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

/// The samples as a table, since their arithmetic needs more than GLSL's 32 bits.
Packed upload(Workspace& workspace, const std::vector<Sample>& samples) {
  HostTensor table({{std::ssize(samples), 2}, DType::int32});
  auto entry = table.values<std::int32_t>().begin();
  for (const auto& [source, weight] : samples) {
    *entry++ = source;
    *entry++ = std::bit_cast<std::int32_t>(weight);
  }
  return workspace.upload(table, Role::temporary);
}

auto resize(Resampling resampling) {
  return [=](Workspace& workspace, const Args& args) {
    const Packed x = args[0];
    const auto table = [&](int axis) {
      return upload(workspace, resize_samples(x.shape[axis], args.result.shape[axis],
                                              args.options<ResizeOptions>(), resampling));
    };
    return Launch(workspace, "resize")
        .input("x", x)
        .input("down", table(-3))
        .input("across", table(-2))
        .uniform("u_height", x.shape[-3])
        .run(args.result, Role::result, 8);
  };
}

}  // namespace

void add_resize_kernels(Kernels& kernels) {
  kernels["resize_bilinear"] = resize(Resampling::bilinear);
  kernels["resize_nearest"] = resize(Resampling::nearest);
}

}  // namespace lockstep::gl
