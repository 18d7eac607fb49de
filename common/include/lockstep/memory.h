#pragma once

#include <algorithm>
#include <cstdint>

namespace lockstep {

/// A number of things, and their bytes in all.
struct Usage {
  std::int64_t count = 0;
  std::int64_t bytes = 0;

  Usage& operator+=(const Usage& more) {
    count += more.count;
    bytes += more.bytes;
    return *this;
  }
  Usage& operator-=(const Usage& less) { return *this += {-less.count, -less.bytes}; }
  friend Usage operator-(Usage a, const Usage& b) { return a -= b; }
  bool operator==(const Usage&) const = default;
};

/// What an engine holds.
struct MemoryStats {
  /// Live tensors and their logical bytes. A view counts as a tensor of its own.
  Usage tensors;
  /// The buffers or textures in use, with their physical bytes.
  Usage live;
  /// Those kept for reuse.
  Usage pooled;
  /// The most that `live` has been, temporaries included.
  std::int64_t peak_bytes = 0;
  /// Driver objects that hold no tensor, such as buffers and framebuffers.
  std::int64_t driver_objects = 0;
};

/// Counts an engine's memory at the places where it is created and deleted.
class Ledger {
 public:
  void created(std::int64_t bytes) { stats_.live += {1, bytes}; }
  void deleted(std::int64_t bytes) { stats_.live -= {1, bytes}; }
  void entered_pool(std::int64_t bytes) {
    stats_.live -= {1, bytes};
    stats_.pooled += {1, bytes};
  }
  void left_pool(std::int64_t bytes) {
    stats_.pooled -= {1, bytes};
    stats_.live += {1, bytes};
  }
  /// Call it when an allocation goes into use, whether new or from the pool.
  void note_peak() { stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live.bytes); }
  void reset_peak() { stats_.peak_bytes = stats_.live.bytes; }

  const MemoryStats& stats() const { return stats_; }

 private:
  MemoryStats stats_;
};

}  // namespace lockstep
