#pragma once

#include <lockstep/engine.h>

#include "tools/bench/workloads.h"

namespace lockstep::bench {

struct Measurement {
  std::string name;
  std::string engine;
  double median_ms = 0;
  /// It pays for whatever programs the device and the caches do not have yet.
  double first_ms = 0;
  /// It pays for baking the shapes of large draws.
  double second_ms = 0;
  std::int64_t calls = 0;
  /// Inputs and temporaries included.
  std::int64_t peak_bytes = 0;
  /// What was wrong with the answer, if anything.
  std::string fault;

  static void fields(auto& self, auto field) {
    field("name", self.name);
    field("engine", self.engine);
    field("median_ms", self.median_ms);
    field("first_ms", self.first_ms);
    field("second_ms", self.second_ms);
    field("calls", self.calls);
    field("peak_bytes", self.peak_bytes);
    field("fault", self.fault);
  }
};

/// Repeats the workload for about `seconds`, waiting for each result, and then holds samples of
/// each step's answer against the reference.
Measurement measure(Engine& engine, const Workload& workload, std::int64_t scale, double seconds);

}  // namespace lockstep::bench
