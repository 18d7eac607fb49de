#include "engine_cpu/threads.h"

#include <unsupported/Eigen/CXX11/ThreadPool>

namespace lockstep::cpu {
namespace {

/// Shared, since a thread may come to it after the caller has gone.
struct Job {
  Job(int count, const std::function<void(int)>& function) : tasks(count), task(function) {}

  void work() {
    for (int number = next++; number < tasks; number = next++) {
      try {
        task(number);
      } catch (...) {
        if (!failed.test_and_set()) failure = std::current_exception();
      }
      ++finished;
    }
  }

  const int tasks;
  const std::function<void(int)>& task;
  std::atomic<int> next = 0;
  std::atomic<int> finished = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
};

}  // namespace

struct Threads::Pool : Eigen::ThreadPool {
  using Eigen::ThreadPool::ThreadPool;
};

Threads::Threads(int count) : count_(count) {}
Threads::~Threads() = default;

void Threads::run(int tasks, const std::function<void(int)>& task) {
  if (!pool_) pool_ = std::make_unique<Pool>(count_ - 1);
  const auto job = std::make_shared<Job>(tasks, task);
  for (int helper = 1; helper < tasks; ++helper) pool_->Schedule([job] { job->work(); });
  job->work();
  while (job->finished < tasks) std::this_thread::yield();
  if (job->failure) std::rethrow_exception(job->failure);
}

}  // namespace lockstep::cpu
