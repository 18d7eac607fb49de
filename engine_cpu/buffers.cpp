#include "engine_cpu/buffers.h"

#include <sys/mman.h>

#include <algorithm>

#include "common/numeric.h"
#include "common/text.h"

namespace lockstep::cpu {
namespace {

constexpr std::int64_t cache_line = 64;
/// The C library recycles smaller ones well enough.
constexpr std::int64_t least_pooled_bytes = 1 << 15;
constexpr std::int64_t huge_page = 2 << 20;

/// Huge pages spare a large buffer most of its page faults and TLB misses.
void* allocate(std::int64_t bytes) {
  const std::int64_t alignment = bytes >= 2 * huge_page ? huge_page : cache_line;
  void* memory = std::aligned_alloc(alignment, ceil_div(bytes, alignment) * alignment);
  if (memory != nullptr && alignment == huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

Buffer::~Buffer() { pool_.take_back(allocation_); }

std::shared_ptr<Buffer> BufferPool::acquire(std::int64_t bytes) {
  std::list<Allocation> allocation;
  if (const auto match = std::ranges::find(free_, bytes, &Allocation::bytes);
      match != free_.end()) {
    allocation.splice(allocation.end(), free_, match);
    ledger_.left_pool(bytes);
  } else {
    auto& memory = allocation.emplace_back(Allocation{nullptr, bytes}).memory;
    memory.reset(allocate(bytes));
    if (!memory) {
      trim(0);
      memory.reset(allocate(bytes));
    }
    if (!memory) throw OutOfMemory(fmt::format("cannot allocate {} bytes", bytes));
    ledger_.created(bytes);
  }
  ledger_.note_peak();
  return std::make_shared<Buffer>(*this, std::move(allocation));
}

void BufferPool::take_back(std::list<Allocation>& allocation) noexcept {
  const std::int64_t bytes = allocation.front().bytes;
  if (bytes < least_pooled_bytes || bytes > max_bytes_) return ledger_.deleted(bytes);
  ledger_.entered_pool(bytes);
  free_.splice(free_.begin(), allocation);
  trim(max_bytes_);
}

void BufferPool::trim(std::int64_t max_bytes) noexcept {
  for (; stats().pooled.bytes > max_bytes; free_.pop_back()) {
    ledger_.left_pool(free_.back().bytes);
    ledger_.deleted(free_.back().bytes);
  }
}

}  // namespace lockstep::cpu
