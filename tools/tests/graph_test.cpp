// Graphs as the library's users see them.

#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

Tensor residual_block(const Tensor& x, const Tensor& weights) {
  return relu(matmul(x, weights) - 4) + x;
}

class Graphs : public testing::Test {
 protected:
  Graph recorded() const {
    const Recorder recorder(cpu, {{"x", x}});
    return recorder.graph({{"y", residual_block(x, tensor(cpu, {2, 2}, {1, 0, 1, 1}))}});
  }

  std::shared_ptr<Engine> cpu = make_cpu_engine();
  Tensor x = tensor(cpu, {1, 2}, {2, 3});
  TemporaryFolder folder;
};

TEST_F(Graphs, AreRecordedOnOneEngineAndRunOnEitherWithOtherInputs) {
  const Graph graph = recorded();
  for (const auto& engine : {cpu, make_gl_engine()}) {
    EXPECT_THAT(graph.run(engine).at("y").to_vector(), ElementsAre(3, 3));
    const NamedTensors results = graph.run(engine, {{"x", tensor(engine, {1, 2}, {1, 9})}});
    EXPECT_EQ(results.size(), 1);
    EXPECT_THAT(results.at("y").to_vector(), ElementsAre(7, 14));
  }
}

TEST_F(Graphs, AreSavedAsCasesThatPassAndLoadAgain) {
  save_graph(folder / "block.json", recorded(), {{"threads", 1}});
  const fuzz::Case saved = fuzz::load_cases({folder / "block.json"}).cases.at(0).test_case;
  EXPECT_EQ(saved.settings, (Dict{{"threads", 1}}));
  EXPECT_TRUE(saved.hides_values());
  EXPECT_TRUE(fuzz::Checker({cpu_backend()})(saved).passed());
  EXPECT_THAT(load_graph(folder / "block.json").run(cpu).at("y").to_vector(), ElementsAre(3, 3));
}

TEST_F(Graphs, ReleaseEachValueAfterItsLastUseOnceTheyHaveOutputs) {
  Graph graph;
  Graph::Id value = graph.add_input({"x", {{1024}}, Graph::Fill{1}});
  for (int i = 0; i < 10; ++i) value = graph.add_step({"neg", {value}});
  const auto peak_tensors = [&] {
    const auto engine = make_cpu_engine();
    graph.run(engine);
    EXPECT_EQ(engine->memory().live.count, 0);
    return engine->memory().peak_bytes / 4096;
  };
  EXPECT_EQ(peak_tensors(), 11);
  graph.add_output(value);
  EXPECT_EQ(peak_tensors(), 2);
}

TEST_F(Graphs, ShareTheirWeightsWithTheirCopies) {
  const Graph graph = recorded();
  EXPECT_EQ(Graph(graph).inputs().at(1).values(), graph.inputs().at(1).values());
}

TEST_F(Graphs, RefuseWhatDoesNotFitAndStayAsTheyWere) {
  Graph graph;
  const Graph::Id open = graph.add_input({"x", {{2, 3}}});
  EXPECT_THAT(message_of([&] {
                graph.add_step({"matmul", {open, open}});
              }),
              HasSubstr("the inner sizes 3 and 2 differ"));
  EXPECT_THAT(message_of([&] { graph.add_step({"relu", {7}}); }), HasSubstr("no value 7"));
  EXPECT_THAT(message_of([&] {
                graph.add_step({"relu", {open}, {}, "x"});
              }),
              HasSubstr("used twice"));
  EXPECT_TRUE(graph.steps().empty());

  EXPECT_THAT(message_of([&] { graph.run(cpu); }), HasSubstr(R"("x" has no values)"));
  EXPECT_THAT(message_of([&] { graph.run(cpu, {{"x", x}}); }), HasSubstr("must be float32[2,3]"));
  EXPECT_THAT(message_of([&] { graph.run(cpu, {{"z", x}}); }), HasSubstr(R"(unknown name "z")"));
  EXPECT_THAT(message_of([&] { Recorder(cpu).graph({{"y", x}}); }), HasSubstr(R"("y")"));
}

}  // namespace
}  // namespace lockstep::test
