#include <lockstep/error.h>
#include <lockstep/thread_owner.h>

namespace lockstep {
namespace {

/// Unlike a std::thread::id, it is not given to a new thread once this one has ended.
std::uint64_t this_thread() noexcept {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t number = ++threads;
  return number;
}

}  // namespace

ThreadOwner::ThreadOwner() : owner_(this_thread()) {}

bool ThreadOwner::is_here() const noexcept { return owner_ == this_thread(); }

void ThreadOwner::claim() {
  std::uint64_t nobody = 0;
  if (is_here() || owner_.compare_exchange_strong(nobody, this_thread())) return;
  throw ThreadError("the engine belongs to another thread, which must call release_thread() first");
}

}  // namespace lockstep
