#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include <lockstep/memory.h>

namespace lockstep {

template <class Block>
class BlockPool;

/// A block in use. It goes back to its pool, from any thread, when the last tensor lets go of it.
template <class Block, class Base = Storage>
class Pooled : public Base {
 public:
  Pooled(BlockPool<Block>& pool, std::list<Block> block) : pool_(pool), block_(std::move(block)) {}
  ~Pooled() override { pool_.take_back(block_); }

  std::int64_t bytes() const override { return block().bytes(); }

 protected:
  const Block& block() const { return block_.front(); }

 private:
  BlockPool<Block>& pool_;
  /// A list of one, so that giving it back cannot fail.
  std::list<Block> block_;
};

/// Creates, counts and deletes every buffer or texture of an engine. It keeps free ones for reuse,
/// up to a number of bytes, and deletes the oldest first. A `Block` has `spec()` and `bytes()`.
template <class Block>
class BlockPool : public Pool {
 public:
  /// Blocks below `least_bytes` are not worth keeping.
  BlockPool(std::int64_t max_bytes, std::int64_t least_bytes)
      : max_bytes_(max_bytes), least_bytes_(least_bytes) {}

  MemoryStats stats() const {
    const std::scoped_lock lock(mutex_);
    return stats_;
  }

  void reset_peak() override {
    const std::scoped_lock lock(mutex_);
    stats_.peak_bytes = stats_.live.bytes;
  }

  void set_limit(std::int64_t bytes) override {
    const std::scoped_lock lock(mutex_);
    shrink_to(max_bytes_ = bytes);
  }

  void trim() override {
    const std::scoped_lock lock(mutex_);
    shrink_to(0);
  }

 protected:
  /// A free block of that spec, or else one that `create` adds to an empty list.
  template <class Handle>
  std::shared_ptr<Handle> lease(const auto& spec, auto create) {
    std::list<Block> block;
    std::unique_lock lock(mutex_);
    if (const auto match = std::ranges::find(free_, spec, &Block::spec); match != free_.end()) {
      block.splice(block.end(), free_, match);
      stats_.pooled -= {1, block.front().bytes()};
    } else {
      lock.unlock();
      create(block);
      lock.lock();
    }
    auto handle = std::make_shared<Handle>(*this, std::move(block));
    stats_.live += {1, handle->bytes()};
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live.bytes);
    return handle;
  }

 private:
  template <class, class>
  friend class Pooled;

  /// Keeps the search short, and a driver's own bytes for tiny textures in bounds.
  static constexpr std::int64_t max_free_blocks = 256;

  void take_back(std::list<Block>& block) noexcept {
    const std::int64_t bytes = block.front().bytes();
    const std::scoped_lock lock(mutex_);
    stats_.live -= {1, bytes};
    if (bytes < least_bytes_ || bytes > max_bytes_) return;
    if constexpr (requires { &Block::is_reusable; }) {
      if (!block.front().is_reusable()) return;
    }
    stats_.pooled += {1, bytes};
    free_.splice(free_.begin(), block);
    shrink_to(max_bytes_);
  }

  void shrink_to(std::int64_t bytes) noexcept {
    for (; stats_.pooled.bytes > bytes || stats_.pooled.count > max_free_blocks; free_.pop_back())
      stats_.pooled -= {1, free_.back().bytes()};
  }

  mutable std::mutex mutex_;
  std::int64_t max_bytes_;
  std::int64_t least_bytes_;
  MemoryStats stats_;
  /// The most recently freed first.
  std::list<Block> free_;
};

}  // namespace lockstep
