#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace lockstep::test {

/// Whether `checks` hold in a child of `fork`, and the child ends in time.
inline bool passes_in_a_child(const std::function<void()>& checks) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    checks();
    std::fflush(nullptr);
    // LeakSanitizer would report what the parent's other threads hold.
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace lockstep::test
