#include "engine_cpu/threads.h"

#include <chrono>
#include <memory>

namespace lockstep::cpu {
namespace {

/// Whether `is_done` came true within `patience`. Soon, it leaves the core to whoever wants it.
bool spin_until(auto is_done, std::chrono::microseconds patience) {
  constexpr int eager_tries = 1 << 13;
  for (int tries = 0; tries < eager_tries; ++tries) {
    if (is_done()) return true;
  }
  const auto start = std::chrono::steady_clock::now();
  for (; !is_done(); std::this_thread::yield()) {
    if (std::chrono::steady_clock::now() - start > patience) return false;
  }
  return true;
}

}  // namespace

void Threads::forget_inherited_helpers() {
  if (process_.is_here()) return;
  // Their handles may by now be those of other threads, so neither a join nor a detach is safe.
  for (std::jthread& helper : helpers_) std::construct_at(&helper);
  helpers_.clear();
  process_ = {};
}

Threads::~Threads() {
  forget_inherited_helpers();
  open_ = closed;
  open_.notify_all();
  helpers_.clear();
}

bool Threads::take_one() {
  std::int32_t number = open_;
  while (number > 0 && !open_.compare_exchange_weak(number, number - 1)) {
  }
  if (number <= 0) return false;
  call_(task_, number);
  --unfinished_;
  return true;
}

void Threads::serve() {
  while (open_ != closed) {
    if (!take_one() && !spin_until([this] { return open_ != 0; }, std::chrono::microseconds(500)))
      open_.wait(0);
  }
}

void Threads::run(int tasks, const void* task, Call call) {
  forget_inherited_helpers();
  while (std::ssize(helpers_) < count_ - 1) helpers_.emplace_back([this] { serve(); });
  task_ = task;
  call_ = call;
  unfinished_ = tasks - 1;
  open_ = tasks - 1;
  open_.notify_all();
  // Always the first, so that the same part of each layer meets the same cache.
  call(task, 0);
  while (take_one()) {
  }
  spin_until([this] { return unfinished_ == 0; }, std::chrono::hours(24 * 365));
}

}  // namespace lockstep::cpu
