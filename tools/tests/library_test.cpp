// The library as its users see it, on both engines.

#include <future>

#include <lockstep/gtest.h>
#include <lockstep/recorder.h>

#include "fuzz/case/case_files.h"
#include "fuzz/shrink/shrink.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using testing::Not;

class Library : public testing::TestWithParam<std::string> {
 protected:
  static std::shared_ptr<Engine> make() {
    return GetParam() == "gl" ? make_gl_engine() : make_cpu_engine();
  }
  static auto on_another_thread(auto action) {
    return std::async(std::launch::async, action).get();
  }

  std::shared_ptr<Engine> engine = make();
  Tensor x = tensor(engine, {2, 2}, {1, 2, 3, 4});
  TemporaryFolder folder;
};

TEST_P(Library, HasOperatorsWithNumbersOnEitherSide) {
  EXPECT_THAT(((10 - x * 2) / x + -x).to_vector(),
              ElementsAre(7, 1, testing::FloatEq(-5.0 / 3), -3.5));
  EXPECT_THAT(((x > 1) & !(3 == x)).to_vector<bool>(), ElementsAre(false, true, false, true));
  EXPECT_THAT(where(x <= 2, 0, maximum(x, 3.5)).to_vector(), ElementsAre(0, 0, 3.5, 4));

  const Tensor before = x;
  x += x;
  EXPECT_EQ(sum(x - before).item(), 10);

  const Tensor whole = arange(engine, 3, DType::int32);
  EXPECT_THAT(((whole + 16777217) % 2).to_vector<int>(), ElementsAre(1, 0, 1));
  EXPECT_THAT(message_of([&] { whole * 0.5; }), HasSubstr("0.5 is not an int32"));
  EXPECT_THAT(message_of([&] { whole.item<int>(); }), HasSubstr("needs one element"));
  EXPECT_THAT(message_of([&] { whole.to_vector(); }), HasSubstr("holds int32, not float32"));
  static_assert(!std::is_constructible_v<bool, Tensor>);
}

TEST_P(Library, TakesWhatPeopleWrite) {
  EXPECT_THAT(sum(x, {.axes = {1}}).to_vector(), ElementsAre(3, 7));
  EXPECT_EQ(sum(x, {.axes = {0, 1}}).item(), 10);
  EXPECT_EQ(sum(x, {.axes = Dims{}}).shape(), x.shape());
  EXPECT_THAT(transpose(x, {.perm = {1, 0}}).to_vector(), ElementsAre(1, 3, 2, 4));
  EXPECT_EQ(reshape(ones(x, {4}), x.shape()).to(x.engine()).shape(), x.shape());
  EXPECT_THAT(floor_div(pow(2, x), 3).to_vector(), ElementsAre(0, 1, 2, 5));
  const Tensor image = ones(x, {4, 4, 1});
  EXPECT_EQ(max_pool(image, {.window = {3, 3}, .padding = 1}).shape(), image.shape());
  EXPECT_EQ(max_pool(image, {.window = {3, 3}, .padding = {0, 2}}).shape(), Shape({2, 6, 1}));
  EXPECT_EQ(testing::PrintToString(x.spec()), "float32[2,2]");

  // Temporaries, under AddressSanitizer.
  float total = 0;
  for (const float value : x.read().values<float>()) total += value;
  const HostTensor& values = x.read_async().get();
  EXPECT_EQ(total + values.at(3), 14);

  EXPECT_THAT(message_of([&] { x.shape()[2]; }), HasSubstr("[2,2] has no axis 2"));
  EXPECT_THAT(message_of([&] { x.shape().elements(-1, 2); }), HasSubstr("has no axis -1"));
  EXPECT_THAT(message_of([&] { values.at(4); }), HasSubstr("has no element 4"));
}

TEST(Numbers, KeepTheirPrecisionBesideHalves) {
  const auto halves = make_gl_engine(open_gl_device(), {.storage = Precision::f16});
  EXPECT_NEAR((full(halves, {}, 60'000) / 100'000).item(), 0.6, 1e-3);
  EXPECT_NEAR(max(full(halves, {3}, 60'000) * 1e-8).item(), 6e-4, 1e-6);
}

/// It is made before the op tables, and so destroyed after them if they ever are.
const struct RunsAnOpAtExit {
  ~RunsAnOpAtExit() {
    if (sum(ones(make_cpu_engine(), {2}) + 1).item() != 4) std::abort();
  }
} runs_an_op_at_exit;

TEST_P(Library, HasFactories) {
  EXPECT_EQ(zeros(engine, {3, 0}).shape(), Shape({3, 0}));
  EXPECT_THAT(full(x, {2}, -7, DType::int32).to_vector<int>(), ElementsAre(-7, -7));
  EXPECT_THAT(arange(engine, 1, -1, -0.75).to_vector(), ElementsAre(1, 0.25, -0.5));
  EXPECT_THAT(tensor(engine, {2}, std::vector{5, 6}).to_vector<int>(), ElementsAre(5, 6));
  EXPECT_THAT(message_of([&] { arange(engine, 0, 1, 0); }), HasSubstr("steps of 0"));
  EXPECT_THAT(message_of([&] { tensor(engine, {3}, {1, 2}); }), HasSubstr("needs 3 values"));

  EXPECT_EQ(random_uniform(engine, {9}, 7, {.low = -1}).read(),
            (*fuzz::Input{"", {{9}}, fuzz::Random{7}}.values()));
  const Tensor normal = random_normal(engine, {20'000}, 1, {.mean = 3, .deviation = 2});
  EXPECT_NEAR(mean(normal).item(), 3, 0.05);
  EXPECT_NEAR(mean(square(normal - 3)).item(), 4, 0.15);
}

TEST_P(Library, MovesTensorsBetweenEnginesAndFiles) {
  const Tensor moved = x.to(make());
  EXPECT_THAT(message_of([&] { moved + x; }), HasSubstr("different engines"));
  save_npy(folder / "x.npy", moved * 2);
  save_safetensors(folder / "x.safetensors", {{"x", load_npy(engine, folder / "x.npy")}});
  EXPECT_THAT(load_safetensors(engine, folder / "x.safetensors").at("x"), IsCloseTo(x + x, 0, 0));
}

TEST_P(Library, ReadsBackWithoutTheTensorOrTheEnginesHandle) {
  const MemoryStats before = engine->memory();
  Readback sum = (x + 1).read_async();
  Readback nothing = zeros(x, {0}).read_async();
  const Tensor later = x * 5;
  engine->wait();
  EXPECT_TRUE(sum.is_ready());
  EXPECT_EQ(nothing.get().shape(), Shape({0}));
  engine.reset();
  EXPECT_THAT(numbers_of(sum.get()), ElementsAre(2, 3, 4, 5));
  EXPECT_EQ(x.engine().memory().driver_objects, before.driver_objects);
}

TEST_P(Library, LimitsAndTrimsItsPool) {
  for (const std::int64_t side : {128, 256}) ones(engine, {side, side});
  EXPECT_GE(engine->memory().pooled.bytes, 5 << 16);
  EXPECT_GE(engine->memory().peak_bytes, 4 << 16);
  engine->set_pool_limit(300'000);
  EXPECT_THAT(engine->memory().pooled.bytes, testing::AllOf(testing::Gt(0), testing::Le(300'000)));
  engine->trim();
  engine->reset_peak();
  EXPECT_EQ(engine->memory().pooled, Usage{});
  EXPECT_EQ(engine->memory().peak_bytes, 16);
}

TEST_P(Library, ProfilesKernels) {
  const Profiler profiler(engine);
  for (int i = 0; i < 3; ++i) matmul(x, x);
  const KernelProfile kernel = profiler.kernels().at(0);
  EXPECT_EQ(std::tie(kernel.op, kernel.calls), std::tuple("matmul", 3));
  EXPECT_GT(kernel.seconds, 0);
  EXPECT_THAT(profiler.table(),
              testing::ContainsRegex(R"(matmul\(float32\[2,2\], .* by .*matmul\.)"));
}

TEST_P(Library, RefusesOtherThreadsUntilItIsHandedOver) {
  for (const auto& use : std::vector<std::function<void()>>{
           [&] { -x; }, [&] { x.read(); }, [&] { x.read_async(); }, [&] { ones(engine, {}); },
           [&] { engine->memory(); }, [&] { engine->trim(); }, [&] { engine->release_thread(); }}) {
    EXPECT_THROW(on_another_thread(use), ThreadError);
  }
  {
    const Profiler profiler(engine);
    const Recorder recorder(engine);
    EXPECT_THROW(on_another_thread([&] { profiler.table(); }), ThreadError);
    EXPECT_THROW(on_another_thread([&] { recorder.save(folder / "net.json"); }), ThreadError);
  }
  engine->release_thread();
  EXPECT_EQ(on_another_thread([&] {
              const float total = sum(x).item();
              engine->release_thread();
              return total;
            }),
            10);
  EXPECT_EQ(max(x).item(), 4);
}

TEST_P(Library, LetsAnyThreadDropATensorAndEvenTheEngine) {
  engine->set_pool_limit(0);
  std::vector<Tensor> many(200);
  for (Tensor& each : many) each = x + 1;
  auto dropping = std::async(std::launch::async, [&] { many.clear(); });
  for (int i = 0; i < 200; ++i) ASSERT_EQ(sum(x * 2).item(), 20);
  dropping.get();
  EXPECT_EQ(engine->memory().live, (Usage{1, 16}));

  engine.reset();
  on_another_thread([&] { x = {}; });
  EXPECT_EQ(ones(make(), {}).item(), 1);
}

TEST_P(Library, RecordsANetworkThatCanBeCheckedAndShrunk) {
  const Tensor weights = random_normal(engine, {2, 9000}, 1);
  Recorder recorder(engine);
  EXPECT_THAT(message_of([&] { recorder.save(folder / "net.json"); }), HasSubstr("no op"));
  softmax(tanh(matmul(x, weights) + 1)).read();
  recorder.save(folder / "net.json");

  const fuzz::Case test_case = fuzz::load_cases({folder.path()}).cases.at(0).test_case;
  EXPECT_EQ(*test_case.graph.inputs().at(1).values(), weights.read());
  EXPECT_EQ(std::ranges::count(test_case.graph.steps(), "dispose", &fuzz::Step::op), 5);
  EXPECT_TRUE(fuzz::Checker({cpu_backend()})(test_case).passed());

  const fuzz::Checker checker(backends_with(editing("tanh", [](HostTensor& y) { y.set(0, 2); })));
  const fuzz::Case smaller =
      fuzz::shrink(checker, test_case, checker(test_case).findings.at(0)).test_case;
  EXPECT_THAT(smaller.graph.steps(), ElementsAre(testing::Field(&fuzz::Step::op, "tanh")));
  EXPECT_EQ(smaller.graph.inputs().at(0).spec.shape.elements(), 1);
}

TEST_P(Library, HasAMatcherThatShowsThePattern) {
  testing::StringMatchResultListener why;
  EXPECT_FALSE(ExplainMatchResult(IsCloseTo(x), x * tensor(x, {2}, {1, 2}), &why));
  EXPECT_THAT(why.str(), HasSubstr("only the last column"));
  EXPECT_THAT(why.str(), testing::ContainsRegex("\n +\\.[0-9]\n +\\.[0-9]\n"));
  EXPECT_THAT(x + 1e-6, IsCloseTo(x));
  EXPECT_THAT(reshape(x, {4}), Not(IsCloseTo(x)));
  EXPECT_THAT(full(x, {}, 1e6, DType::int32), Not(IsCloseTo(HostTensor({}, {1'000'001}))));
}

INSTANTIATE_TEST_SUITE_P(, Library, testing::Values("cpu", "gl"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace lockstep::test
