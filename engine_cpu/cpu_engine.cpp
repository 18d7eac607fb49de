#include "engine_cpu/instructions.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

const Kernels& kernels() {
  return table_of<Kernels, add_elementwise_kernels, add_reduction_kernels,
                  add_normalisation_kernels, add_matmul_kernels, add_convolution_kernels,
                  add_gradient_kernels, add_attention_kernels, add_quantised_kernels,
                  add_pooling_kernels, add_resize_kernels, add_movement_kernels,
                  add_indexing_kernels>();
}

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const CpuOptions& options) : workspace_(options) {}

  EngineInfo info() const override {
    const Routines& routines = workspace_.routines;
    const auto instructions =
        collect<Value>(usable_instructions(), [](Instructions set) { return name_of(set); });
    std::vector<std::string> paths = PathLog<path_names>::names();
    if (!workspace_.uses_dot_products) std::erase(paths, "integer.dots");
    return {.name = "cpu",
            .device = fmt::format("Eigen {}.{}.{}, {} floats a vector", routines.version[0],
                                  routines.version[1], routines.version[2], routines.packet_size),
            .paths = paths,
            .thresholds = {{"block_length", block_length},
                           {"packet_size", routines.packet_size},
                           {"panel_width", routines.panel_width},
                           {"thread_work", workspace_.options.thread_work},
                           {"band_elements", workspace_.options.band_elements}},
            .variations = {{"threads", {1, 3}, 0.1},
                           {"thread_work", {1, 5, 50}, 0.05},
                           {"band_elements", {1, 7, 40}, 0.3},
                           {"instructions", instructions, 0.4},
                           {"dot_products", {false}, 0.3}},
            .promises = {.arithmetic = {.sum_depth = short_sum}},
            .model = "Eigen",
            .settings = print_fields(workspace_.options),
            .compiles = true};
  }

  bool supports(const Op& op) const override {
    return !op.kernel.has_value() && kernels().contains(op.name);
  }

 private:
  Tensor store(const HostTensor& values) override {
    if (const auto shared = values.shared_bytes()) {
      return handle({values.shape(), values.dtype(),
                     workspace_.pool().borrow(shared, values.spec().bytes())});
    }
    const Array array = workspace_.allocate(values.spec());
    std::ranges::copy(values.bytes(), data<std::byte>(array));
    return handle(array);
  }

  Tensor compute(const Call& call) override {
    if (call.result.shape.elements() == 0) return handle(workspace_.allocate(call.result));
    return handle(kernels().at(call.op.name)(workspace_, {call}));
  }

  std::unique_ptr<Replay> record(GraphPlan& plan) override {
    auto tape = std::make_unique<Tape>(*this, workspace_.pool());
    tape->record(plan, [&](const GraphPlan::Step& step, std::span<const Tensor> operands,
                           std::span<const Tensor> chained) {
      Array result;
      workspace_.record(tape.get(), [&] {
        result = step.op == nullptr
                     ? map(workspace_, step.chain, collect<Array>(chained, Array::of), step.spec)
                     : kernels().at(step.op->name)(workspace_, step.as<Args>(operands, chained));
      });
      return result;
    });
    return tape;
  }

  HostTensor download(const Tensor& tensor) override {
    const std::shared_ptr<Memory> memory = Array::of(tensor).storage;
    if (memory && memory->borrowed()) return HostTensor::sharing(tensor.spec(), memory->borrowed());
    HostTensor values(tensor.spec());
    std::copy_n(data<std::byte>(Array::of(tensor)), values.bytes().size(), values.bytes().data());
    return values;
  }

  MemoryStats physical_memory() const override { return workspace_.memory(); }
  Pool& pool() override { return workspace_.pool(); }
  PathCounts take_path_counts() override { return workspace_.paths.take(); }

  Tensor handle(const Array& array) { return {shared_from_this(), array.spec(), array.storage}; }

  Workspace workspace_;
};

}  // namespace
}  // namespace lockstep::cpu

void lockstep::CpuOptions::validate() const {
  require(threads >= 0 && threads <= 1024, "threads is {}; it must be from 0 to 1024", threads);
  require(thread_work >= 1, "thread_work is {}; it must be at least 1", thread_work);
  require(band_elements >= 1, "band_elements is {}; it must be at least 1", band_elements);
  require(pool_bytes >= 0, "pool_bytes is {}; it must be at least 0", pool_bytes);
}

std::shared_ptr<lockstep::Engine> lockstep::make_cpu_engine(const CpuOptions& options) {
  options.validate();
  return std::make_shared<cpu::CpuEngine>(options);
}

lockstep::EngineFactory lockstep::cpu_engine_factory() {
  return [](const Dict& settings) { return make_cpu_engine(parse_fields<CpuOptions>(settings)); };
}
