// `compile`, on both engines. The fuzzer checks its values; these hold it to its other promises.

#include <lockstep/lockstep.h>

#include "common/compile/arena.h"
#include "common/tests/support.h"
#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

using Id = Graph::Id;
using testing::Contains;
using testing::Key;
using testing::Not;

Id add_random(Graph& graph, const std::string& name, const Shape& shape, bool is_constant,
              double low = -1) {
  return graph.add_input(
      {name, {shape}, Graph::Random{graph.value_count(), low, 1}, Graph::none, is_constant});
}

/// Blocks of a residual network, as an ONNX model has them.
Graph residual_blocks(int count, std::int64_t side = 9) {
  Graph graph;
  const auto weight = [&](const Shape& shape, double low = -1) {
    return add_random(graph, "", shape, true, low);
  };
  Id x = add_random(graph, "x", {1, 8, side, side}, false);
  for (int block = 0; block < count; ++block) {
    const Id filter = graph.add_step({"transpose", {weight({8, 8, 3, 3})}});
    const Id y = graph.add_step({"conv2d", {x, filter}, {{"layout", "nchw"}, {"padding", "same"}}});
    const Id norm = graph.add_step(
        {"batch_norm", {y, weight({8, 1, 1}), weight({8, 1, 1}, 0.5), weight({8, 1, 1})}});
    const Id same = graph.add_step({"reshape", {x}, {{"shape", List{1, 8, side, side}}}});
    x = graph.add_step({"tanh", {graph.add_step({"add", {norm, same}})}});
  }
  graph.add_output(graph.add_step({"neg", {x}, {}, "y"}));
  return graph;
}

class Compile : public testing::TestWithParam<std::string> {
 protected:
  Tensor image(std::uint64_t seed) { return random_uniform(engine, {1, 8, 9, 9}, seed); }

  std::shared_ptr<Engine> engine =
      GetParam() == "cpu" ? make_cpu_engine() : make_gl_engine(shared_device());
};
INSTANTIATE_TEST_SUITE_P(Engines, Compile, testing::Values("cpu", "gl"));

auto is_near(const Tensor& wanted) {
  return testing::Pointwise(testing::DoubleNear(1e-4), numbers_of(wanted));
}

TEST_P(Compile, LeavesOneKernelForEachBlockBetweenTwoTransposes) {
  const Graph graph = residual_blocks(3);
  const Compiled compiled = compile(graph, engine);
  EXPECT_EQ(compiled.passes().at("fuse_products"), 3);
  EXPECT_EQ(compiled.passes().at("fold_batch_norms"), 3);
  EXPECT_EQ(compiled.held().size(), 4);  // The last is held in both layouts.
  const NamedTensors given{{"x", image(1)}};
  EXPECT_THAT(numbers_of(compiled(given).at("y")), is_near(graph.run(engine, given).at("y")));
}

TEST_P(Compile, NeverHoldsAllTheScoresOfAnAttention) {
  constexpr std::int64_t length = 2048;
  Graph graph;
  const Id x = add_random(graph, "x", {length, 4}, false);
  const Id scores = graph.add_step({"matmul", {x, x}, {{"transpose_b", true}}});
  const Id masked = graph.add_step({"add", {scores, add_random(graph, "", {length}, true)}});
  graph.add_output(graph.add_step({"matmul", {graph.add_step({"softmax", {masked}}), x}, {}, "y"}));
  const Tensor y = compile(graph, engine)().at("y");
  EXPECT_LT(engine->memory().peak_bytes, length * length * 4 / 2);
  EXPECT_THAT(numbers_of(y), is_near(graph.run(engine).at("y")));
}

TEST_P(Compile, CanDoWithoutEachPass) {
  const Graph graph = residual_blocks(3);
  const Tensor wanted = graph.run(engine).at("y");
  for (const FieldInfo& pass : describe_fields<CompileOptions>()) {
    const std::string name(pass.name);
    const Compiled compiled = compile(graph, engine, parse_fields<CompileOptions>({{name, false}}));
    EXPECT_THAT(compiled.passes(), Not(Contains(Key(name))));
    EXPECT_THAT(numbers_of(compiled().at("y")), is_near(wanted)) << name;
  }
}

TEST_P(Compile, KeepsEachResultThroughLaterCalls) {
  const Compiled compiled = compile(residual_blocks(2), engine);
  const Tensor first = compiled({{"x", image(1)}}).at("y");
  const HostTensor before = first.read();
  EXPECT_NE(compiled({{"x", image(2)}}).at("y").read(), before);
  EXPECT_EQ(first.read(), before);
  EXPECT_EQ(compiled({{"x", image(1)}}).at("y").read(), before);
}

TEST_P(Compile, PlansAndBuildsNothingInAWarmCall) {
  const Compiled compiled = compile(residual_blocks(3), engine);
  const NamedTensors given{{"x", image(1)}};
  const std::int64_t programs = engine->compiled_programs();
  const std::int64_t held = engine->memory().live.bytes;
  engine->take_paths();
  engine->reset_peak();
  const std::int64_t result = compiled(given).at("y").storage()->bytes();
  EXPECT_EQ(engine->compiled_programs(), programs);
  EXPECT_THAT(engine->take_paths(), testing::IsEmpty());
  EXPECT_EQ(engine->memory().peak_bytes, held + result);
}

TEST_P(Compile, NeedsNoMoreWorkingMemoryForMoreLayers) {
  constexpr std::int64_t side = 64;
  const auto bytes_for = [&](int blocks) {
    const Compiled compiled = compile(residual_blocks(blocks, side), engine);
    return engine->memory().live.bytes;
  };
  EXPECT_LT(bytes_for(9) - bytes_for(3), 8 * side * side * sizeof(float));
  EXPECT_EQ(engine->memory().live, Usage{});
}

TEST_P(Compile, KeepsTheSpecialValuesOfEachStep) {
  Graph graph;
  const Id x = graph.add_input(Graph::Input::holding("x", HostTensor({2}, {INFINITY, 1e10F})));
  const Id one = graph.add_input(Graph::Input::constant("one", HostTensor({}, {1.0F})));
  graph.add_step({"sub", {graph.add_step({"add", {one, x}}), x}, {}, "y"});
  graph.add_final_outputs();
  EXPECT_THAT(numbers_of(compile(graph, engine)().at("y")), ElementsAre(testing::IsNan(), 0));
}

TEST_P(Compile, ReadsSlicesInAChainWhereverTheyStart) {
  Graph graph;
  const Id x = add_random(graph, "x", {3, 6, 8}, false);
  Id sum = add_random(graph, "first", {3, 5}, false);
  for (const auto& [batch, row, column] : {std::array{1, 2, 2}, {2, 0, 0}, {0, 1, 2}, {1, 2, 3}}) {
    const Id part = graph.add_step(
        {"slice",
         {x},
         {{"begin", List{batch, row, column}}, {"end", List{batch + 1, row + 3, column + 5}}}});
    sum = graph.add_step({"sub", {part, sum}});
  }
  graph.add_output(graph.add_step({"neg", {sum}, {}, "y"}));
  EXPECT_EQ(compile(graph, engine)().at("y").read(), graph.run(engine).at("y").read());
}

TEST_P(Compile, ConvolvesAPictureWithoutTransposingIt) {
  Graph graph;
  const Id x = add_random(graph, "x", {2, 3, 9, 11}, false);
  const Id filter = add_random(graph, "filter", {3, 3, 3, 5}, true);
  const Dict window{{"layout", "nchw"}, {"padding", "same"}, {"strides", List{1, 2}}};
  graph.add_output(graph.add_step({"conv2d", {x, filter}, window, "y"}));
  const Compiled compiled = compile(graph, engine);
  EXPECT_EQ(compiled.passes().at("fuse_products"), 1);
  EXPECT_THAT(numbers_of(compiled().at("y")), is_near(graph.run(engine).at("y")));
}

TEST_P(Compile, GivesBackInputsConstantsAndOneValueTwice) {
  Graph graph;
  const Id x = graph.add_input({"x", {{2}}});
  graph.add_output(x);
  graph.add_output(graph.add_input(Graph::Input::constant("c", counting({2}))));
  const Id y = graph.add_step({"neg", {x}, {}, "y"});
  graph.add_output(y);
  graph.add_output(graph.add_step({"reshape", {y}, {{"shape", List{2}}}, "z"}));
  const NamedTensors results = compile(graph, engine)({{"x", tensor(engine, {2}, {5, 6})}});
  EXPECT_THAT(numbers_of(results.at("x")), ElementsAre(5, 6));
  EXPECT_THAT(numbers_of(results.at("c")), ElementsAre(1, 2));
  EXPECT_THAT(numbers_of(results.at("y")), ElementsAre(-5, -6));
  EXPECT_THAT(numbers_of(results.at("z")), ElementsAre(-5, -6));
}

TEST_P(Compile, RefusesWhatDoesNotFit) {
  Graph graph;
  const Id c = graph.add_input(Graph::Input::constant("c", counting({2})));
  graph.add_step({"add", {graph.add_input({"x", {{2}}}), c}});
  const Compiled compiled = compile(graph, engine);
  const Tensor two = zeros(engine, {2});
  EXPECT_THAT(message_of([&] { compiled(); }), HasSubstr(R"("x" has no values)"));
  EXPECT_THAT(message_of([&] { compiled({{"x", zeros(engine, {3})}}); }), HasSubstr("float32[2]"));
  EXPECT_THAT(message_of([&] { compiled({{"x", two}, {"c", two}}); }), HasSubstr("is a constant"));
  EXPECT_THAT(message_of([] { Compiled()(); }), HasSubstr("no compiled graph"));
  graph.add_any_step({"matmul", {c, graph.add_input({"", {{3}}})}});
  EXPECT_THAT(message_of([&] { compile(graph, engine); }), HasSubstr("matmul"));
}

TEST_P(Compile, ShowsARecorderTheGraphsOwnSteps) {
  const Graph graph = residual_blocks(1);
  const Recorder recorder(engine);
  const NamedTensors results = compile(graph, engine)();
  EXPECT_EQ(recorder.graph(results).steps().size(), graph.steps().size());
}

TEST(CompiledGraph, ChangesNoBitOnTheCpu) {
  const Graph graph = residual_blocks(4, 40);
  for (const Instructions instructions :
       {Instructions::baseline, Instructions::avx2, Instructions::avx512}) {
    const auto engine = make_cpu_engine({.threads = 3, .instructions = instructions});
    EXPECT_EQ(compile(graph, engine)().at("y").read(), graph.run(engine).at("y").read());
  }
}

TEST(CompiledGraph, DrawsNoSliceThatOnlyAChainReads) {
  const auto engine = make_gl_engine(shared_device());
  Graph graph;
  const Id x = add_random(graph, "x", {4, 12}, false);
  const Id part = graph.add_step({"slice", {x}, {{"begin", List{2, 4}}, {"end", List{4, 9}}}});
  graph.add_output(graph.add_step({"tanh", {part}}));
  const Compiled compiled = compile(graph, engine);
  EXPECT_EQ(engine->take_paths().at("draw.fragment"), 1);
}

TEST(CompiledGraph, FollowsAChangeOfStorage) {
  const auto engine = make_gl_engine(shared_device());
  Graph graph;
  graph.add_step({"square", {graph.add_input({"x", {{1}}})}, {}, "y"});
  const Compiled compiled = compile(graph, engine);
  const NamedTensors given{{"x", tensor(engine, {1}, {1000})}};
  EXPECT_EQ(compiled(given).at("y").item(), 1e6);
  engine->set_storage(FloatFormat::float16);
  EXPECT_EQ(compiled(given).at("y").item(), INFINITY);
}

TEST(Arena, NeverLetsLiveValuesMeet) {
  std::vector<Lifetime> lifetimes(3000);
  for (int step = 0; step < std::ssize(lifetimes); ++step)
    lifetimes[step] = {1 + step * 7919 % 5000, step, step + step * 31 % 7};
  const Arena arena = plan_arena(lifetimes);
  EXPECT_LT(arena.bytes, 15 * 5000);
  for (std::size_t i = 0; i < lifetimes.size(); ++i) {
    ASSERT_LE(arena.offsets[i] + lifetimes[i].bytes, arena.bytes);
    for (std::size_t j = i + 1; j < lifetimes.size() && lifetimes[j].first <= lifetimes[i].last;
         ++j) {
      ASSERT_TRUE(arena.offsets[i] + lifetimes[i].bytes <= arena.offsets[j] ||
                  arena.offsets[j] + lifetimes[j].bytes <= arena.offsets[i]);
    }
  }
}

}  // namespace
}  // namespace lockstep::test
