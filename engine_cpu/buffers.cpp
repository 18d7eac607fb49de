#include "engine_cpu/buffers.h"

#include <sys/mman.h>

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep::cpu {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t huge_page = 2 << 20;

/// Huge pages spare a large buffer most of its page faults and TLB misses.
void* allocate(std::int64_t bytes) {
  const std::int64_t alignment = bytes >= 2 * huge_page ? huge_page : cache_line;
  void* memory = std::aligned_alloc(alignment, ceil_div(bytes, alignment) * alignment);
  if (memory != nullptr && alignment == huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

std::shared_ptr<Memory> BufferPool::acquire(std::int64_t bytes) {
  return lease<Buffer>(bytes, [&](std::list<Allocation>& into) {
    auto& memory = into.emplace_back(Allocation{nullptr, bytes}).memory;
    memory.reset(allocate(bytes));
    if (!memory) {
      trim();
      memory.reset(allocate(bytes));
    }
    if (!memory) throw OutOfMemory(fmt::format("cannot allocate {} bytes", bytes));
  });
}

std::shared_ptr<Memory> BufferPool::borrow(const std::shared_ptr<const std::byte>& shared,
                                           std::int64_t bytes) {
  constexpr std::int64_t size_of_no_free_buffer = -1;
  return lease<Buffer>(size_of_no_free_buffer, [&](std::list<Allocation>& into) {
    into.push_back({nullptr, bytes, shared});
  });
}

}  // namespace lockstep::cpu
