#pragma once

#include <lockstep/compile.h>

#include "fuzz/check/backend.h"

namespace lockstep::bench {

struct Workload {
  std::string name;
  /// Of a warm workload, `variant` is how many times longer its first axis is. Of a cold one, it
  /// picks a shape that no other variant has.
  std::function<Graph(std::int64_t variant)> graph;
  /// Whether it is timed from upload to read, on shapes not seen before.
  bool cold = false;
  /// Whether each call uploads its inputs and reads its results, as a model's does.
  bool starts_on_host = false;
};

const std::vector<Workload>& workloads();

struct Measurement {
  std::string name;
  std::string engine;
  double median_ms = 0;
  /// It pays for compiling, and for whatever programs the device and the caches do not have yet.
  double first_ms = 0;
  /// Step by step, it pays for baking the shapes of large draws.
  double second_ms = 0;
  double slowest_later_ms = 0;
  bool compiled = false;
  std::int64_t calls = 0;
  /// Inputs and temporaries included.
  std::int64_t peak_bytes = 0;
  /// The weights, and the largest set of values that are live together.
  std::int64_t needed_bytes = 0;
  /// What was wrong with the answer, if anything.
  std::string fault;
  /// Why it could not be run, or its answer could not be checked.
  std::string unchecked;

  LOCKSTEP_FIELDS(name, engine, median_ms, first_ms, second_ms, calls, peak_bytes, fault,
                  slowest_later_ms, compiled, needed_bytes, unchecked)
};

/// From the milliseconds of each of at least two calls.
Measurement summary_of(std::vector<double> times);

struct Timing {
  std::int64_t scale = 1;
  double seconds = 1;
  /// Without them, it runs step by step.
  std::optional<CompileOptions> passes;
};

/// Repeats the workload for about that long, waiting for each result.
Measurement measure(Engine& engine, const Workload& workload, const Timing& timing);

/// Has the checker fill in the `fault` and the `unchecked` of a measurement.
void check(const std::shared_ptr<fuzz::Backend>& backend, const fuzz::Case& test_case,
           Measurement& result);

}  // namespace lockstep::bench
