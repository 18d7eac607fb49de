#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep {

/// The one thread that may use an engine. It starts as the thread that creates this.
class ThreadOwner {
 public:
  ThreadOwner();

  /// Whether the calling thread is the owner.
  bool is_here() const noexcept;
  /// Makes the calling thread the owner if there is none. Throws ThreadError if there is another.
  void claim();
  /// Leaves no owner, so that any thread can claim.
  void release() noexcept { owner_ = 0; }

 private:
  std::atomic<std::uint64_t> owner_;
};

}  // namespace lockstep
