#include "engine_cpu/workspace.h"

#include <cstring>

#include "common/base/at_exit.h"
#include "common/base/cores.h"
#include "engine_cpu/instructions.h"

namespace lockstep::cpu {

Workspace::Workspace(const CpuOptions& settings)
    : options(settings),
      routines(routines_for(settings.instructions)),
      uses_dot_products(settings.dot_products && has_dot_products(routines)),
      pool_(settings.pool_bytes),
      threads_(settings.threads > 0 ? static_cast<int>(settings.threads) : usable_cores()) {}

Array Workspace::allocate(const TensorSpec& spec) {
  Array array{spec.shape, spec.dtype};
  if (const std::int64_t bytes = spec.bytes(); bytes > 0)
    array.storage = tape_ != nullptr ? tape_->allocate(bytes) : pool_.acquire(bytes);
  return array;
}

Array Workspace::zeros(const TensorSpec& spec) {
  Array array = allocate(spec);
  if (array.storage) run([array] { std::memset(data(array), 0, array.storage->bytes()); });
  return array;
}

int Workspace::shares_of(std::int64_t count, std::int64_t cost) const {
  const double worth = static_cast<double>(count) * static_cast<double>(cost) /
                       static_cast<double>(options.thread_work);
  return std::max(static_cast<int>(std::min<double>(
                      {worth, static_cast<double>(count), 1.0 * threads_.count()})),
                  1);
}

Array Workspace::ahead(const Array& source, const std::function<Array()>& derive) {
  if (!is_weight(source) || !tape_->keeps_packed(source)) return derive();
  Array derived;
  record(nullptr, [&] { derived = derive(); });
  return derived;
}

std::optional<Array> Workspace::part_of(const Array& x, std::int64_t first, const Shape& shape) {
  if (tape_ == nullptr) return std::nullopt;
  return tape_->part_of(x, first, shape);
}

void Workspace::record(Tape* tape, const std::function<void()>& kernels) {
  const AtExit restore([this, before = std::exchange(tape_, tape)] { tape_ = before; });
  kernels();
}

}  // namespace lockstep::cpu
