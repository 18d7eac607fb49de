#pragma once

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

/// For engines: one allocation. Views share it.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Physical bytes, padding included.
  virtual std::int64_t bytes() const = 0;
};

/// For engines: where their allocations come from. `Engine` passes its users' requests on to it.
class Pool {
 public:
  virtual ~Pool() = default;

  // As the members of `Engine`.
  virtual void reset_peak() = 0;
  virtual void set_limit(std::int64_t bytes) = 0;
  virtual void trim() = 0;
};

}  // namespace lockstep
