#include <lockstep/gtest.h>

#include "fuzz/case/case_files.h"
#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

TEST(Export, OfEachOpImportsAsTheSameFunction) {
  const auto cpu = make_cpu_engine();
  std::set<std::string> refused;
  int compared = 0;
  for (const auto& loaded : fuzz::load_cases({LOCKSTEP_SOURCE "/cases/qualification"}).cases) {
    const Graph& graph = loaded.test_case.graph;
    if (!loaded.test_case.name.starts_with("typical")) continue;
    std::string bytes;
    try {
      bytes = encode_onnx(graph);
    } catch (const InvalidArgument& error) {
      refused.insert(replaced(error.what(), " has no ONNX form", ""));
      continue;
    }
    const ModelGraph again = Model::from_bytes(bytes).import(cpu, {});
    const NamedTensors wanted = graph.run(cpu);
    const NamedTensors got = again.graph.run(cpu);
    for (const auto& [name, type, value, true_values] : again.outputs) {
      SCOPED_TRACE(loaded.test_case.name);
      const Tensor& result = got.at(again.graph.name_of(value));
      ASSERT_EQ(result.spec(), wanted.at(name).spec());
      EXPECT_THAT(result, IsCloseTo(wanted.at(name), 1e-5, 1e-4));
      ++compared;
    }
  }
  EXPECT_GE(compared, 98);
  EXPECT_THAT(refused, ElementsAre("atan2", "avg_pool_backprop", "conv2d_backprop_filter",
                                   "max_pool_backprop", "max_pool_positions", "resize_bilinear",
                                   "resize_nearest"));
}

}  // namespace
}  // namespace lockstep::test
