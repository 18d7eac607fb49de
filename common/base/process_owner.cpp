#include "common/base/process_owner.h"

#include <pthread.h>

namespace lockstep {

std::uint64_t ProcessOwner::forks_so_far() noexcept {
  // Only a new child writes this, while it has a single thread.
  static std::uint64_t forks = 0;
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace lockstep
