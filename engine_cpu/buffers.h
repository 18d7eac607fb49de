#pragma once

#include <cstdlib>

#include "common/engine/kernel_table.h"
#include "common/tensor/block_pool.h"

namespace lockstep::cpu {

/// Aligned, uninitialised memory; or a host tensor's shared bytes, which kernels only read.
struct Allocation {
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  std::int64_t spec() const { return size; }
  std::int64_t bytes() const { return size; }
  bool is_reusable() const { return !borrowed; }

  std::unique_ptr<void, Free> memory;
  std::int64_t size;
  std::shared_ptr<const std::byte> borrowed;
};

/// Where an array lies.
struct Memory : Storage {
  /// Null unless these are a host tensor's shared bytes.
  virtual std::shared_ptr<const std::byte> borrowed() const { return nullptr; }

  std::byte* address = nullptr;
};

/// Dense and row-major.
using Array = View<Memory>;

class Buffer final : public Pooled<Allocation, Memory> {
 public:
  Buffer(BlockPool<Allocation>& pool, std::list<Allocation> allocation)
      : Pooled(pool, std::move(allocation)) {
    address = block().borrowed ? const_cast<std::byte*>(block().borrowed.get())
                               : static_cast<std::byte*>(block().memory.get());
  }

  std::shared_ptr<const std::byte> borrowed() const override { return block().borrowed; }
};

/// Keeps large buffers only: touching new pages takes longer than most ops do, but the C library
/// recycles small ones well enough.
class BufferPool final : public BlockPool<Allocation> {
 public:
  explicit BufferPool(std::int64_t max_bytes) : BlockPool(max_bytes, 1 << 15) {}

  /// Throws OutOfMemory.
  std::shared_ptr<Memory> acquire(std::int64_t bytes);
  /// It counts as live like any other buffer.
  std::shared_ptr<Memory> borrow(const std::shared_ptr<const std::byte>& shared,
                                 std::int64_t bytes);
};

}  // namespace lockstep::cpu
