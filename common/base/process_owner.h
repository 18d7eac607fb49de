#pragma once

#include <cstdint>

namespace lockstep {

/// The process that made something. A child of `fork` inherits its memory, but not its threads.
class ProcessOwner {
 public:
  /// Whether the caller is in that process. It makes no system call.
  bool is_here() const noexcept { return forks_ == forks_so_far(); }

 private:
  static std::uint64_t forks_so_far() noexcept;

  std::uint64_t forks_ = forks_so_far();
};

}  // namespace lockstep
