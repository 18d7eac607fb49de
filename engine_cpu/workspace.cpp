#include "engine_cpu/workspace.h"

#include <cstring>
#include <new>

#include "common/text.h"

namespace lockstep::cpu {
namespace {

constexpr std::align_val_t cache_line{64};

}  // namespace

Buffer::Buffer(Ledger& ledger, std::int64_t bytes)
    : ledger_(ledger), bytes_(bytes), data_(operator new(bytes, cache_line, std::nothrow)) {
  if (data_ == nullptr) throw OutOfMemory(fmt::format("cannot allocate {} bytes", bytes));
  ledger_.created(bytes_);
  ledger_.note_peak();
}

Buffer::~Buffer() {
  operator delete(data_, cache_line);
  ledger_.deleted(bytes_);
}

Array Workspace::allocate(const TensorSpec& spec) {
  const std::int64_t bytes = spec.bytes();
  return {spec.shape, spec.dtype, bytes > 0 ? std::make_shared<Buffer>(ledger, bytes) : nullptr};
}

Array Workspace::zeros(const TensorSpec& spec) {
  Array array = allocate(spec);
  if (array.storage) std::memset(array.storage->data(), 0, spec.bytes());
  return array;
}

}  // namespace lockstep::cpu
