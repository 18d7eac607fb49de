#include <lockstep/gl.h>

#include "common/text.h"
#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

const Kernels& kernels() {
  static const Kernels table = [] {
    Kernels all;
    add_elementwise_kernels(all);
    add_reduction_kernels(all);
    add_normalisation_kernels(all);
    add_matmul_kernels(all);
    add_convolution_kernels(all);
    add_pooling_kernels(all);
    add_resize_kernels(all);
    add_movement_kernels(all);
    return all;
  }();
  return table;
}

class GlEngine final : public Engine {
 public:
  GlEngine(std::shared_ptr<GlDevice> device, const GlOptions& options)
      : workspace_(std::move(device), options) {}

  EngineInfo info() const override {
    const Settings& settings = workspace_.settings();
    const GlDeviceInfo& device = settings.device;
    std::vector<std::string> paths = PathLog<Path>::names();
    for (const Path path : {Path::draw_compute, Path::matmul_tiled, Path::conv_tiled}) {
      if (settings.stage == Stage::fragment) std::erase(paths, name_of(path));
    }
    return {.name = "gl",
            .device = device.renderer + ", " + device.version,
            .paths = paths,
            .thresholds = settings.thresholds(),
            .variations = settings.variations(),
            // At worst, as in [n, 1, 1], each element has a texel to itself.
            .promises = {settings.max_texels(), settings.storage == Precision::f16},
            .hardware = device.hardware,
            .model = device.model};
  }

  bool supports(std::string_view op) const override { return kernels().contains(op); }

  Tensor upload(const HostTensor& values) override {
    return handle(workspace_.upload(values, Role::result));
  }

  void wait() override { workspace_.device().wait(); }
  void reset_peak() override { workspace_.pool().reset_peak(); }
  PathCounts take_paths() override { return workspace_.paths().take(); }
  std::int64_t compiled_programs() const override {
    return workspace_.device().programs().compiled();
  }

 private:
  Tensor compute(const Call& call) override {
    if (call.result.shape.elements() == 0) return handle({call.result.shape, call.result.dtype});
    return handle(kernels().at(call.op.name)(workspace_, {call}));
  }

  HostTensor download(const Tensor& tensor) override {
    return workspace_.download(Packed::of(tensor));
  }

  MemoryStats physical_memory() const override { return workspace_.memory(); }

  Tensor handle(const Packed& tensor) {
    return {shared_from_this(), tensor.spec(), tensor.storage};
  }

  Workspace workspace_;
};

}  // namespace
}  // namespace lockstep::gl

std::shared_ptr<lockstep::Engine> lockstep::make_gl_engine(std::shared_ptr<GlDevice> device,
                                                           const GlOptions& options) {
  require(device != nullptr, "a GL engine needs a device");
  return std::make_shared<gl::GlEngine>(std::move(device), options);
}
