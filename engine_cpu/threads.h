#pragma once

#include <functional>
#include <memory>

namespace lockstep::cpu {

/// An engine's pool of threads. They start when work is first shared.
class Threads {
 public:
  explicit Threads(int count);
  ~Threads();

  /// The caller's own included.
  int count() const { return count_; }
  /// Calls `task` once with each number below `tasks`, and waits. The caller takes tasks too, so a
  /// thread that is slow to wake delays nothing.
  void run(int tasks, const std::function<void(int)>& task);

 private:
  struct Pool;

  int count_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace lockstep::cpu
