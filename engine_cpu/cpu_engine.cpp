#include <lockstep/cpu.h>

#include <algorithm>

#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

const Kernels& kernels() {
  static const Kernels table = [] {
    Kernels all;
    add_function_kernels(all);
    add_activation_kernels(all);
    add_arithmetic_kernels(all);
    add_logic_kernels(all);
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

class CpuEngine final : public Engine {
 public:
  EngineInfo info() const override {
    return {.name = "cpu",
            .device = eigen_description(),
            .paths = PathLog<Path>::names(),
            .thresholds = {{"block_length", block_length}}};
  }

  bool supports(std::string_view op) const override { return kernels().contains(op); }

  Tensor upload(const HostTensor& values) override {
    const Array array = workspace_.allocate(values.spec());
    std::ranges::copy(values.bytes(), data<std::byte>(array));
    return handle(array);
  }

  PathCounts take_paths() override { return workspace_.paths.take(); }

 private:
  Tensor compute(const Call& call) override {
    if (call.result.shape.elements() == 0) return handle(workspace_.allocate(call.result));
    return handle(kernels().at(call.op.name)(workspace_, {call}));
  }

  HostTensor download(const Tensor& tensor) override {
    HostTensor values(tensor.spec());
    std::copy_n(data<std::byte>(Array::of(tensor)), values.bytes().size(), values.bytes().data());
    return values;
  }

  MemoryStats physical_memory() const override { return workspace_.ledger.stats(); }

  Tensor handle(const Array& array) { return {shared_from_this(), array.spec(), array.storage}; }

  Workspace workspace_;
};

}  // namespace
}  // namespace lockstep::cpu

std::shared_ptr<lockstep::Engine> lockstep::make_cpu_engine() {
  return std::make_shared<cpu::CpuEngine>();
}
