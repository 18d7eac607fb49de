#pragma once

#include "fuzz/tests/support.h"

namespace lockstep::test {

inline fuzz::Case one_step(const std::string& op, const std::vector<Shape>& shapes,
                           const Dict& attributes = {}) {
  fuzz::Case test_case;
  Graph::Step step{op, {}, attributes};
  for (const Shape& shape : shapes)
    step.operands.push_back(
        test_case.graph.add_input({"", {shape}, fuzz::Random{shape.elements()}}));
  test_case.graph.add_step(step);
  return test_case;
}

inline std::vector<fuzz::Case> long_sums(std::int64_t k) {
  return {one_step("matmul", {{3, k}, {k, 2}}),
          one_step("conv2d", {{3, 2, k / 4}, {2, 2, k / 4, 2}}),
          one_step("sum", {{3, k}}, {{"axes", List{1}}})};
}

inline Tensor changed(const Tensor& x, const std::function<void(std::span<float>)>& change) {
  HostTensor values = x.read();
  change(values.values<float>());
  return x.engine().upload(values);
}

}  // namespace lockstep::test
