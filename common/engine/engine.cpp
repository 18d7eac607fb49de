#include <lockstep/engine.h>

#include "common/base/text.h"

namespace lockstep {

Arithmetic Promises::arithmetic_of(std::string_view op) const {
  const auto own = arithmetic_by_op.find(op);
  return own == arithmetic_by_op.end() ? arithmetic : own->second;
}

namespace {

OperandSpecs specs_of(std::span<const Tensor> operands) {
  OperandSpecs specs(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].has_value()) specs[i] = operands[i].spec();
  }
  return specs;
}

class FinishedTransfer final : public Transfer {
 public:
  explicit FinishedTransfer(HostTensor values) : values_(std::move(values)) {}

  bool is_done() override { return true; }
  HostTensor finish() override { return std::move(values_); }

 private:
  HostTensor values_;
};

}  // namespace

EngineObserver::EngineObserver(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {
  require(engine_ != nullptr, "there is no engine to observe");
  check_thread();
  engine_->observers_.push_back(this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the owner may be calling it at this moment.
EngineObserver::~EngineObserver() {
  check_thread();
  std::erase(engine_->observers_, this);
}

void EngineObserver::check_thread() const { engine_->owner_->claim(); }

Tensor Engine::upload(const HostTensor& values) {
  owner_->claim();
  return store(values);
}

Tensor Engine::upload_exactly(const HostTensor& values) {
  owner_->claim();
  return store_exactly(values);
}

void Engine::set_storage(FloatFormat format) {
  owner_->claim();
  if (!change_storage(format))
    throw Unsupported(fmt::format("the {} engine cannot hold {}", info().name, name_of(format)));
  chosen_storage_ = format;
}

Tensor Engine::stored(const Tensor& tensor) {
  owner_->claim();
  require(&tensor.engine() == this, "the tensor is on another engine");
  return store_again(tensor);
}

Tensor Engine::run(const Op& op, std::span<const Tensor> operands, const std::any& options) {
  owner_->claim();
  const TensorSpec result = op.check(specs_of(operands), options);
  for (const Tensor& operand : operands) {
    require(!operand.has_value() || &operand.engine() == this,
            "{}: the operands are on different engines", op.name);
  }
  if (!supports(op)) {
    throw Unsupported(fmt::format("the {} engine has no op {}", info().name, quote(op.name)));
  }
  const Call call{op, operands, options, result};
  for (EngineObserver* observer : observers_) observer->starting(call);
  Tensor computed = compute(call);
  for (EngineObserver* observer : observers_) observer->ran(call, computed);
  return computed;
}

Tensor Engine::run(const Op& op, std::span<const Tensor> operands, const Dict& attributes) {
  return run(op, operands, op.options_from(specs_of(operands), attributes));
}

std::unique_ptr<Transfer> Engine::start_download(const Tensor& tensor) {
  return std::make_unique<FinishedTransfer>(download(tensor));
}

void Engine::wait() {
  owner_->claim();
  finish();
}

MemoryStats Engine::memory() const {
  owner_->claim();
  MemoryStats stats = physical_memory();
  stats.tensors = {live_tensors_, live_tensor_bytes_};
  return stats;
}

void Engine::reset_peak() {
  owner_->claim();
  pool().reset_peak();
}

void Engine::set_pool_limit(std::int64_t bytes) {
  owner_->claim();
  require(bytes >= 0, "the pool's limit is {}; it must be at least 0", bytes);
  pool().set_limit(bytes);
}

void Engine::trim() {
  owner_->claim();
  pool().trim();
}

PathCounts Engine::take_paths() {
  owner_->claim();
  return take_path_counts();
}

void Engine::release_thread() {
  owner_->claim();
  leave_thread();
  owner_->release();
}

}  // namespace lockstep
