#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "common/base/process_owner.h"

namespace lockstep::cpu {

/// An engine's pool of threads. They start when work is first shared, and stay awake for a moment
/// after each job, since waking one takes longer than most layers do. A child of `fork`
/// starts threads of its own.
class Threads {
 public:
  explicit Threads(int count) : count_(count) {}
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  /// The caller's own included.
  int count() const { return count_; }
  /// Calls `task` once with each number below `tasks`, and waits. It must not throw. The caller
  /// takes tasks too, so a thread that is slow to wake delays nothing.
  template <class Task>
  void run(int tasks, const Task& task) {
    run(tasks, &task, [](const void* erased, int number) noexcept {
      (*static_cast<const Task*>(erased))(number);
    });
  }

 private:
  using Call = void (*)(const void* task, int number) noexcept;
  /// As `open_`, it ends the threads.
  static constexpr std::int32_t closed = -1;

  void run(int tasks, const void* task, Call call);
  /// False if no task was open.
  bool take_one();
  void serve();
  void forget_inherited_helpers();

  int count_;
  std::vector<std::jthread> helpers_;
  ProcessOwner process_;
  /// The job stays as it is while any of its tasks is open or unfinished.
  const void* task_ = nullptr;
  Call call_ = nullptr;
  /// The tasks that nobody has taken are those from 1 up to this.
  alignas(64) std::atomic<std::int32_t> open_ = 0;
  alignas(64) std::atomic<std::int32_t> unfinished_ = 0;
};

}  // namespace lockstep::cpu
