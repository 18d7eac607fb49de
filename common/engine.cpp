#include <lockstep/engine.h>

#include "common/text.h"

namespace lockstep {
namespace {

OperandSpecs specs_of(std::span<const Tensor> operands) {
  OperandSpecs specs(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]) specs[i] = operands[i].spec();
  }
  return specs;
}

}  // namespace

struct Tensor::State {
  State(std::shared_ptr<Engine> owner, const TensorSpec& described, std::shared_ptr<Storage> held)
      : engine(std::move(owner)), spec(described), storage(std::move(held)) {
    engine->tensors_ += {1, spec.bytes()};
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { engine->tensors_ -= {1, spec.bytes()}; }

  // First, so that the engine outlives the storage.
  std::shared_ptr<Engine> engine;
  TensorSpec spec;
  std::shared_ptr<Storage> storage;
};

Tensor::Tensor(std::shared_ptr<Engine> engine, const TensorSpec& spec,
               std::shared_ptr<Storage> storage)
    : state_(std::make_shared<const State>(std::move(engine), spec, std::move(storage))) {}

const Tensor::State& Tensor::state() const {
  require(state_ != nullptr, "the handle holds no tensor");
  return *state_;
}

const TensorSpec& Tensor::spec() const { return state().spec; }
Engine& Tensor::engine() const { return *state().engine; }
const std::shared_ptr<Storage>& Tensor::storage() const { return state().storage; }
HostTensor Tensor::read() const { return engine().download(*this); }

Tensor Engine::run(const Op& op, std::span<const Tensor> operands, const std::any& options) {
  const TensorSpec result = op.check(specs_of(operands), options);
  for (const Tensor& operand : operands) {
    require(!operand || &operand.engine() == this, "{}: the operands are on different engines",
            op.name);
  }
  if (!supports(op.name)) {
    throw Unsupported(fmt::format("the {} engine has no op {}", info().name, quote(op.name)));
  }
  return compute({op, operands, options, result});
}

Tensor Engine::run(const Op& op, std::span<const Tensor> operands, const Dict& attributes) {
  return run(op, operands, op.options_from(specs_of(operands), attributes));
}

MemoryStats Engine::memory() const {
  MemoryStats stats = physical_memory();
  stats.tensors = tensors_;
  return stats;
}

}  // namespace lockstep
