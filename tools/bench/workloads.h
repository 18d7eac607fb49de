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
};

const std::vector<Workload>& workloads();

}  // namespace lockstep::bench
