#pragma once

#include <lockstep/graph.h>

namespace lockstep::bench {

struct Workload {
  std::string name;
  /// Of a warm workload, `variant` is how many times longer its first axis is. Of a cold one, it
  /// picks a shape that no other variant has.
  std::function<Graph(std::int64_t variant)> graph;
  /// Whether it is timed from upload to read, on shapes not seen before.
  bool cold = false;
  /// For a model: what each call uploads. It reads its results too.
  std::map<std::string, Graph::Listed> host_inputs;
};

const std::vector<Workload>& workloads();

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

  LOCKSTEP_FIELDS(name, engine, median_ms, first_ms, second_ms, calls, peak_bytes, fault)
};

/// From the milliseconds of each of at least two calls.
Measurement summary_of(std::vector<double> times);

/// Repeats the workload for about `seconds`, waiting for each result, and then holds samples of
/// each step's answer against the reference.
Measurement measure(Engine& engine, const Workload& workload, std::int64_t scale, double seconds);

}  // namespace lockstep::bench
