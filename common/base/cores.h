#pragma once

#include <sched.h>

namespace lockstep {

/// Those that this process may run on, which in a container are fewer than the machine has.
inline int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace lockstep
