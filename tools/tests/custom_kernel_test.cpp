#include <lockstep/gl_kernel.h>
#include <lockstep/gtest.h>

#include "common/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

class CustomKernels : public testing::Test {
 protected:
  std::shared_ptr<GlDevice> device = open_gl_device();
  std::shared_ptr<Engine> gpu = make_gl_engine(device);
  Tensor x = tensor(gpu, {3, 1}, {1, 2, 3});
};

const CustomOp lerp({.name = "lerp",
                     .inputs = {"a", "b"},
                     .attributes = {{"t", 0.5}, {"flip", false}},
                     .glsl = {LOCKSTEP_HERE, R"(
  float element(Position at) { return a_value(at) + (flip ? -t : t) * b_value(at); })"}});

TEST_F(CustomKernels, BroadcastAndTakeAttributes) {
  const Tensor row = tensor(gpu, {3}, {2, 4, 6});
  EXPECT_THAT(lerp({x, row}), IsCloseTo(x + row / 2));
  EXPECT_THAT(lerp({x, row}, {{"t", 2}, {"flip", true}}), IsCloseTo(x - row * 2));
  EXPECT_THAT(message_of([&] {
                lerp({x, row}, {{"flop", true}});
              }),
              HasSubstr("did you mean \"flip\""));
  EXPECT_THAT(message_of([&] { lerp({x}); }), HasSubstr("the operand b is missing"));
  const Tensor on_cpu = x.to(make_cpu_engine());
  EXPECT_THROW(lerp({on_cpu, on_cpu}), Unsupported);
  EXPECT_THAT(message_of([] { CustomOp({.name = "../up"}); }), HasSubstr("not a GLSL identifier"));

  const TemporaryFolder folder;
  dump_shaders(*device, folder.path());
  EXPECT_TRUE(
      std::ranges::any_of(std::filesystem::directory_iterator(folder.path()), [](const auto& file) {
        return read_file(file.path()).find("flip ? -t : t") != std::string::npos;
      }));
}

TEST_F(CustomKernels, PointAtTheLineThatDoesNotCompile) {
  const int line = __LINE__ + 4;
  const Glsl glsl{LOCKSTEP_HERE, R"(
    #include "math/exponential.glsl"
    float element(Position at) {
      return precise_exp(x_value(at)) + oops;
    })"};
  const std::string message = message_of([&] { CustomOp({.name = "broken", .glsl = glsl})({x}); });
  EXPECT_THAT(message,
              HasSubstr(fmt::format("custom_kernel_test.cpp:{}: error: `oops' undeclared", line)));
  EXPECT_THAT(message, HasSubstr("+ oops;"));
  EXPECT_THAT(message_of([&] { CustomOp({.name = "bare"})({x}); }),
              HasSubstr("must define element("));
  const auto complaint = [&](const Dict& attributes, const std::string& body) {
    const Glsl text{{"mine.cpp", 7}, "float element(Position at) {" + body};
    return message_of(
        [&] { CustomOp({.name = "k", .attributes = attributes, .glsl = text})({x}); });
  };
  EXPECT_THAT(complaint({}, "return 1.0;"), HasSubstr("mine.cpp:7: look for a missing brace"));
  EXPECT_THAT(complaint({{"filter", 1}}, "return 1.0; }"), HasSubstr("mine.cpp:7: look for"));
  EXPECT_THAT(complaint({}, "discard; return 1.0; }"), HasSubstr("cannot_discard"));
  EXPECT_EQ(sum(x).item(), 6);
}

TEST_F(CustomKernels, AreFuzzed) {
  const auto reference = [](const Operands& in, const Index& at, const Dict& attributes) {
    return Allowed(in[0].broadcast(at)) +
           Allowed(attributes.at("t").as_number()) * in[1].broadcast(at);
  };
  const KernelFuzzOptions options{.cases = 150, .attributes = {{"t", List{0.25, -3}}}};
  EXPECT_TRUE(SurvivesFuzzing(gl_engine_factory(device), lerp, reference, options));
  EXPECT_THAT(SurvivesFuzzing(cpu_engine_factory(), lerp, reference, options).message(),
              HasSubstr("no case proved anything"));
}

TEST_F(CustomKernels, AreFuzzedOnTheAttributesThatTheShaderGets) {
  const CustomOp own_sub({.name = "sub", .attributes = {{"k", 0.1}}, .glsl = {LOCKSTEP_HERE, R"(
    float element(Position at) { return x_value(at) - k; })"}});
  const auto reference = [](const Operands& in, const Index& at, const Dict& attributes) {
    return Allowed(in[0].at(at)) - attributes.at("k").as_number();
  };
  const EngineFactory engines = gl_engine_factory(device);
  EXPECT_TRUE(
      SurvivesFuzzing(engines, own_sub, reference, {.cases = 30, .low = 0.09, .high = 0.11}));
  EXPECT_THAT(message_of([&] {
                fuzz_kernel(engines, own_sub, reference, {.settings = {{"posion", true}}});
              }),
              HasSubstr("did you mean \"poison\""));
  const auto beyond = [](const Operands& in, const Index&, const Dict&) { return in[1].at({}); };
  EXPECT_THAT(fuzz_kernel(engines, own_sub, beyond).failure, HasSubstr("reads beyond an operand"));
}

TEST_F(CustomKernels, DoNotPassOnEmptyTensorsOrNanAlone) {
  const EngineFactory engines = gl_engine_factory(device);
  const auto anything = [](const Operands&, const Index&, const Dict&) {
    return Allowed::anything(0);
  };
  EXPECT_THAT(fuzz_kernel(engines, lerp, anything, {.cases = 60}).failure,
              HasSubstr("no case proved anything, of 60 that ran"));

  const CustomOp spoil({.name = "spoil", .glsl = {LOCKSTEP_HERE, R"(
    float element(Position at) { return uintBitsToFloat(0x7fc00000u); })"}});
  const auto nan = [](const Operands&, const Index&, const Dict&) { return std::nan(""); };
  EXPECT_THAT(fuzz_kernel(engines, spoil, nan, {.cases = 20}).failure,
              HasSubstr("no case proved anything"));
}

TEST_F(CustomKernels, ThatReadPaddingAreCaughtAndShrunk) {
  // Each element plus its partner in the block, which an odd width leaves without one.
  const CustomOp pairs({.name = "pairs", .packed = true, .glsl = {LOCKSTEP_HERE, R"(
    vec4 block(Position at) { vec4 v = x_texel(at.texel); return v + v.yxwz; })"}});
  const auto reference = [](const Operands& in, const Index& at, const Dict&) {
    const std::int64_t partner = at[-1] ^ 1;
    return Allowed(in[0].at(at)) + (partner < in[0].sizes[-1] ? in[0].at(at.with(-1, partner)) : 0);
  };
  const std::string failure =
      fuzz_kernel(gl_engine_factory(device), pairs, reference, {.min_rank = 1}).failure;
  EXPECT_THAT(failure, HasSubstr("(pairs)"));
  EXPECT_THAT(failure, HasSubstr(R"("shape": [1],)"));
}

}  // namespace
}  // namespace lockstep::test
