#include "engine_cpu/workspace.h"

#include <cstring>

#include "common/base/cores.h"

namespace lockstep::cpu {

Workspace::Workspace(const CpuOptions& settings)
    : options(settings),
      pool_(settings.pool_bytes),
      threads_(settings.threads > 0 ? static_cast<int>(settings.threads) : usable_cores()) {}

Array Workspace::allocate(const TensorSpec& spec) {
  const std::int64_t bytes = spec.bytes();
  return {spec.shape, spec.dtype, bytes > 0 ? pool_.acquire(bytes) : nullptr};
}

Array Workspace::zeros(const TensorSpec& spec) {
  Array array = allocate(spec);
  if (array.storage) std::memset(array.storage->data(), 0, spec.bytes());
  return array;
}

int Workspace::shares_of(std::int64_t count, std::int64_t cost) const {
  const double worth = static_cast<double>(count) * static_cast<double>(cost) /
                       static_cast<double>(options.thread_work);
  return std::max(static_cast<int>(std::min<double>(
                      {worth, static_cast<double>(count), 1.0 * threads_.count()})),
                  1);
}

void Workspace::in_parallel(std::int64_t count, std::int64_t cost,
                            const std::function<void(Share)>& work) {
  const int shares = shares_of(count, cost);
  if (shares == 1) return work({0, count, 0});
  paths.took("threads");
  threads_.run(shares, [&](int number) {
    work({count * number / shares, count * (number + 1) / shares, number});
  });
}

}  // namespace lockstep::cpu
