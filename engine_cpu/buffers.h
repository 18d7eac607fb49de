#pragma once

#include <cstdlib>
#include <list>
#include <memory>

#include <lockstep/memory.h>
#include <lockstep/tensor.h>

namespace lockstep::cpu {

/// Aligned, uninitialised memory.
struct Allocation {
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  std::unique_ptr<void, Free> memory;
  std::int64_t bytes;
};

class BufferPool;

/// An allocation in use. It goes back to its pool when the last tensor or view lets go of it.
class Buffer final : public Storage {
 public:
  Buffer(BufferPool& pool, std::list<Allocation> allocation)
      : pool_(pool), allocation_(std::move(allocation)) {}
  ~Buffer() override;

  std::int64_t bytes() const override { return allocation_.front().bytes; }
  void* data() const { return allocation_.front().memory.get(); }

 private:
  BufferPool& pool_;
  /// A list of one, so that giving it back cannot fail.
  std::list<Allocation> allocation_;
};

/// Keeps large free buffers, up to a number of bytes: touching new pages takes longer than most
/// ops do. The oldest are deleted first.
class BufferPool {
 public:
  explicit BufferPool(std::int64_t max_bytes) : max_bytes_(max_bytes) {}

  /// Throws OutOfMemory.
  std::shared_ptr<Buffer> acquire(std::int64_t bytes);
  const MemoryStats& stats() const { return ledger_.stats(); }
  void reset_peak() { ledger_.reset_peak(); }

 private:
  friend class Buffer;

  void take_back(std::list<Allocation>& allocation) noexcept;
  void trim(std::int64_t max_bytes) noexcept;

  std::int64_t max_bytes_;
  Ledger ledger_;
  /// The most recently freed first.
  std::list<Allocation> free_;
};

}  // namespace lockstep::cpu
