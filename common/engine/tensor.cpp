#include <ostream>

#include <lockstep/engine.h>
#include <lockstep/ops.h>

#include "common/base/text.h"

namespace lockstep {

struct Tensor::State {
  State(std::shared_ptr<Engine> owner, const TensorSpec& described, std::shared_ptr<Storage> held)
      : engine(std::move(owner)),
        spec(described),
        storage(std::move(held)),
        id(++engine->tensors_made_) {
    ++engine->live_tensors_;
    engine->live_tensor_bytes_ += spec.bytes();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    --engine->live_tensors_;
    engine->live_tensor_bytes_ -= spec.bytes();
    if (!engine->owner_->is_here()) return;
    for (EngineObserver* observer : engine->observers_) observer->released(id);
  }

  /// The engine, once it has been told of a read.
  Engine& reading(const Tensor& tensor) const {
    engine->owner_->claim();
    for (EngineObserver* observer : engine->observers_) observer->reading(tensor);
    return *engine;
  }

  // First, so that the engine outlives the storage.
  std::shared_ptr<Engine> engine;
  TensorSpec spec;
  std::shared_ptr<Storage> storage;
  std::uint64_t id;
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
std::uint64_t Tensor::id() const { return state().id; }
const std::shared_ptr<Storage>& Tensor::storage() const { return state().storage; }

HostTensor Tensor::read() const { return state().reading(*this).download(*this); }

HostTensor Tensor::read_one() const {
  require(shape().elements() == 1, "item() needs one element, but the tensor is {}",
          to_string(spec()));
  return read();
}

Readback Tensor::read_async() const {
  return {state().engine, state().reading(*this).start_download(*this)};
}

Tensor Tensor::to(const std::shared_ptr<Engine>& engine) const {
  require(engine != nullptr, "to() needs an engine");
  return to(*engine);
}

Tensor Tensor::to(Engine& engine) const {
  return &engine == &this->engine() ? *this : engine.upload(read());
}

Tensor run_op(std::string_view op, const std::vector<Tensor>& operands, const std::any& options) {
  require(!operands.empty() && operands.front().has_value(),
          "{}: the first operand holds no tensor", op);
  return operands.front().engine().run(builtin_ops().at(op), operands, options);
}

std::string to_string(const Tensor& tensor) {
  return tensor.has_value() ? to_string(tensor.read()) : "None";
}
std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor);
}

struct Readback::State {
  // First, so that the engine outlives the transfer.
  std::shared_ptr<Engine> engine;
  std::unique_ptr<Transfer> transfer;
  HostTensor values;
};

Readback::Readback(std::shared_ptr<Engine> engine, std::unique_ptr<Transfer> transfer)
    : state_(std::make_shared<State>(State{std::move(engine), std::move(transfer), HostTensor()})) {
}

bool Readback::is_ready() const {
  require(state_ != nullptr, "the readback has been moved from");
  state_->engine->owner_->claim();
  return !state_->transfer || state_->transfer->is_done();
}

const HostTensor& Readback::get() & {
  is_ready();
  if (state_->transfer) state_->values = state_->transfer->finish();
  state_->transfer.reset();
  return state_->values;
}

}  // namespace lockstep
