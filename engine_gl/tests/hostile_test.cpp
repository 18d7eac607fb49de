// The hostile layer: that it is as bad as it says, and that the engine stands up to it.

#include <lockstep/gl_kernel.h>

#include "common/base/text.h"
#include "engine_gl/hostile/rewrite.h"
#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

std::string rewritten(std::string_view glsl) {
  std::string text = gl::with_hostile_operators(glsl);
  std::erase(text, ' ');
  return text;
}

TEST(Rewriting, FollowsPrecedence) {
  EXPECT_EQ(rewritten("return -a.x / f(b, c)[1] / 2.0;"),
            "returnhostile_divide(hostile_divide(-a.x,f(b,c)[1]),2.0);");
  EXPECT_EQ(rewritten("y = c - a * b % 3;"), "y=c-hostile_remainder(a*b,3);");
  EXPECT_EQ(rewritten("y = c - a * b;"), "y=hostile_fused(-(a),b,c);");
  EXPECT_EQ(rewritten("y = a * b - c;"), "y=hostile_fused((a),b,-(c));");
  EXPECT_EQ(rewritten("if (c) t.x += a * 1e-3;"), "if(c)t.x=hostile_fused((a),1e-3,t.x);");
  EXPECT_EQ(rewritten("y /= a + b;"), "y=hostile_divide(y,a+b);");
  EXPECT_EQ(rewritten("#define F(a) (a) / \\\n b\n- c / d"),
            "#defineF(a)hostile_divide((a),\\\nb)\nhostile_divide(-c,d)");
}

TEST(Rewriting, LeavesConstantsAndOddTextAlone) {
  for (const char* glsl :
       {"const float c = a / b;", "float t[A * B + 1];", "y = (1.0 + 2.0) / 3.0 * 4.0 + 5.0;",
        "case A / 2: t[i++] += a * b;", "#if A / 2\n#endif\n", "// a / b\n/* a / b */", "a ) (",
        "mat2 m; y = m * a + b;", "/* open", "a.", "#define"}) {
    std::string bare = glsl;
    std::erase(bare, ' ');
    EXPECT_EQ(rewritten(glsl), bare);
  }
}

TEST(Rewriting, KeepsLineNumbers) {
  EXPECT_THAT(lines_of(rewritten("y\n+=\na\n*\nb;\nz = a\n/\nb\n*\nc\n-\nd;\nlast")),
              testing::SizeIs(13));
}

class Hostile : public testing::Test {
 protected:
  /// A GLSL expression of a and b, as a user's kernel.
  double value_of(const std::string& expression, float a, float b = 0) {
    const CustomOp op({.name = "probe",
                       .inputs = {"x", "y"},
                       .glsl = {{},
                                "float element(Position at) {\n"
                                "  float a = x_value(at), b = y_value(at);\n"
                                "  return " +
                                    expression + ";\n}"}});
    return numbers_of(op({scalar(a), scalar(b)})).at(0);
  }
  Tensor scalar(float value) { return engine->upload(filled({1}, value)); }

  /// Has the engine leave out each barrier that has just those bits.
  template <GLbitfield bits>
  void drop_barriers() {
    static decltype(gl::GlApi::MemoryBarrier) layers = nullptr;
    layers = std::exchange(device->context().functions().MemoryBarrier, [](GLbitfield given) {
      if (given != bits) layers(given);
    });
  }

  std::shared_ptr<GlDevice> device = open_gl_device({"hostile"});
  std::shared_ptr<Engine> engine = make_gl_engine(device, {.stage = Stage::compute});
};

TEST_F(Hostile, DoesTheWorstThatGlslAllows) {
  EXPECT_THAT(info_of(*device).renderer, testing::StartsWith("hostile "));
  EXPECT_EQ(value_of("a / b", 3e38F, 2e38F), 0);
  EXPECT_EQ(value_of("1.0 / a", 3), std::nextafter(1.0F / 3, 0.0F));
  EXPECT_EQ(value_of("a * a - b", 4097, 4097.0F * 4097), 1);
  EXPECT_EQ(value_of("float(floatBitsToUint(a))", 1e-44F), 0);
  EXPECT_EQ(value_of("float(floatBitsToUint(a) & 1u)", NAN), 1);
  EXPECT_GT(value_of("float(int(a) % int(b))", -7, 3), 3);
  EXPECT_TRUE(std::isnan(value_of("x_texel(99).x", 1)));
}

TEST_F(Hostile, HugeDivisorsStillDivide) {
  EXPECT_NEAR(numbers_of(div(scalar(3e38F), scalar(2e38F)))[0], 1.5, 1e-6);
  EXPECT_NEAR(numbers_of(atan2(scalar(3e38F), scalar(2e38F)))[0], 0.98279372, 1e-6);
}

TEST_F(Hostile, AFusedProductOfATinyFactorIsStillRight) {
  EXPECT_NEAR(value_of("a * b + 0.0", 1.2345678e-37F, 1e18F), 1.2345678e-19, 2e-26);
  engine = make_gl_engine(device, {.stage = Stage::fragment});
  EXPECT_EQ(value_of("a * b + 0.0", 0x1p-126F, inf), inf);
}

TEST_F(Hostile, DenormalsAreSortedAsTheyAreMoved) {
  const Tensor x = engine->upload(HostTensor({2}, {-0.0F, -1e-40F}));
  EXPECT_THAT(numbers_of(top_k(x, {.k = 2, .largest = false})), ElementsAre(-1e-40F, 0));
}

TEST_F(Hostile, ARecycledTextureWaitsForAPendingRead) {
  const Tensor x = scalar(3);
  Readback sum = add(x, x).read_async();
  EXPECT_THAT(numbers_of(mul(x, x)), ElementsAre(9));
  EXPECT_THAT(numbers_of(sum.get()), ElementsAre(6));
}

TEST_F(Hostile, ReportsABarrierMissingBeforeADispatch) {
  drop_barriers<GL_SHADER_IMAGE_ACCESS_BARRIER_BIT>();
  const Tensor x = scalar(3);
  const Readback sum = add(x, x).read_async();
  EXPECT_THAT(message_of<DeviceError>([&] { mul(x, x); }),
              HasSubstr("a barrier is missing between a read and an image store"));
}

TEST_F(Hostile, ReportsABarrierMissingAfterADispatch) {
  drop_barriers<GL_ALL_BARRIER_BITS>();
  EXPECT_THAT(message_of<DeviceError>([&] { neg(neg(scalar(3))); }),
              HasSubstr("a barrier is missing between an image store and a fetch"));
}

TEST_F(Hostile, NoTileFetchesOutOfRangeAndNoShaderLeavesAscii) {
  static decltype(gl::GlApi::ShaderSource) layers = nullptr;
  gl::GlApi& driver = device->context().functions();
  layers = driver.ShaderSource;
  // A stray fetch spoils the count of work groups, as if the driver had killed the job for it.
  driver.ShaderSource = [](GLuint shader, GLsizei, const GLchar* const* texts, const GLint*) {
    std::string source = *texts;
    EXPECT_TRUE(std::ranges::all_of(source, [](unsigned char byte) { return byte < 0x80; }));
    source.insert(source.find("uvec4 decode_bits"), R"(
      layout(std430, binding = 0) buffer Strays { uint strays; };
      uvec4 watched(usampler2D image, ivec2 at, int level) {
        if (!hostile_is_within(at, textureSize(image, level))) atomicAdd(strays, 1u);
        return texelFetch(image, at, level);
      }
      #undef texelFetch
      #define texelFetch watched
    )");
    const char* text = source.c_str();
    layers(shader, 1, &text, nullptr);
  };
  engine = make_gl_engine(device, {.stage = Stage::compute, .matmul_path = MatmulPath::tiled});
  const Tensor x = engine->upload(filled({2, 2}, 1));
  const Tensor y = matmul(x, x, {.activation = Activation::prelu}, {.bias = x, .slope = x});
  EXPECT_THAT(numbers_of(abs(y)), testing::Each(3));
  EXPECT_THROW(value_of("x_texel(99).x", 1), DeviceError);
}

TEST(Hazards, NeedTheBarrierOfTheLaterAccess) {
  gl::Hazards hazards;
  EXPECT_EQ(hazards.store(1), "");
  hazards.write_storage();
  hazards.finish();
  hazards.barrier(GL_TEXTURE_FETCH_BARRIER_BIT);
  EXPECT_EQ(hazards.access(1, gl::Hazards::fetch), "");
  EXPECT_EQ(hazards.access(2, gl::Hazards::upload), "");
  EXPECT_THAT(hazards.access(1, gl::Hazards::upload), HasSubstr("store and an upload"));
  EXPECT_THAT(hazards.read_storage(), HasSubstr("its buffer"));
  EXPECT_THAT(hazards.store(2), HasSubstr("an upload and an image store"));
}

}  // namespace
}  // namespace lockstep::test
