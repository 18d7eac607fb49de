#include <cstring>
#include <numeric>

#include <lockstep/gl_interop.h>

#include "common/tests/support.h"
#include "engine_gl/tests/host_application.h"

namespace lockstep::test {
namespace {

class Interop : public testing::TestWithParam<std::string> {
 protected:
  static std::shared_ptr<GlDevice> join() {
    return GetParam() == "adopted" ? adopt_gl_context() : share_gl_context();
  }

  static std::vector<std::uint8_t> pixels_of(const GlTexture& texture) {
    glBindFramebuffer(GL_READ_FRAMEBUFFER, HostApplication::name(glGenFramebuffers));
    glFramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture.id, 0);
    std::vector<std::uint8_t> pixels(4 * texture.width * texture.height);
    glReadPixels(0, 0, texture.width, texture.height, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
    return pixels;
  }

  static GlTexture counting_bytes(int width, int height) {
    std::vector<std::uint8_t> pixels(4 * width * height);
    std::iota(pixels.begin(), pixels.end(), 1);
    return {HostApplication::texture(GL_RGBA8, GL_UNSIGNED_BYTE, width, height, pixels.data()),
            width, height};
  }

  HostApplication host;
};

TEST_P(Interop, GivesRightResultsUnderHostileStateAndLeavesItIntact) {
  const GlTexture source = counting_bytes(5, 3);
  const GlTexture target = counting_bytes(5, 3);
  host.set_hostile_state();
  ASSERT_EQ(glGetError(), GL_NO_ERROR);
  const auto before = host.state();
  {
    const std::shared_ptr<GlDevice> device = join();
    for (const GlOptions& options : {GlOptions{.stage = Stage::fragment, .poison = true},
                                     GlOptions{.bake_work = 0, .tile_work = 0}}) {
      const std::shared_ptr<Engine> engine = make_gl_engine(device, options);
      const Tensor x = engine->upload(counting({3, 3}));
      Readback product = matmul(x, x, {}, {.bias = ones(x, {3})}).read_async();
      EXPECT_EQ(host.state(), before);
      EXPECT_THAT(numbers_of(product.get()), ElementsAre(31, 37, 43, 67, 82, 97, 103, 127, 151));
      to_texture(1 - from_texture(engine, source), target);
      EXPECT_EQ(round(from_texture(engine, target) * -255 + 255).read(), counting({3, 5, 4}));
      EXPECT_THROW(add(x, ones(x, {2})), OpError);
      EXPECT_EQ(host.state(), before);
    }
  }
  EXPECT_EQ(host.state(), before);
  EXPECT_EQ(glGetError(), GL_NO_ERROR);
  EXPECT_NE(eglQueryString(host.display, EGL_VENDOR), nullptr) << "the display was terminated";
}

TEST_P(Interop, IsNotUpsetByTheStateOfExtensions) {
  constexpr GLenum pack_reverse_row_order = 0x93A4;
  constexpr GLenum clip_distance = 0x3000;
  const auto set_viewport = reinterpret_cast<void (*)(GLuint, GLfloat, GLfloat, GLfloat, GLfloat)>(
      eglGetProcAddress("glViewportIndexedfOES"));
  const auto state = [&] {
    std::array<GLint, 7> all{glIsEnabled(clip_distance), glIsEnabledi(GL_SCISSOR_TEST, 1)};
    glGetIntegerv(pack_reverse_row_order, &all[2]);
    glGetIntegeri_v(GL_VIEWPORT, 1, &all[3]);
    glGetError();  // A driver may lack any of them.
    return all;
  };
  glPixelStorei(pack_reverse_row_order, 1);
  glEnable(clip_distance);
  if (std::strstr(reinterpret_cast<const char*>(glGetString(GL_EXTENSIONS)), "viewport_array") !=
      nullptr) {
    glEnablei(GL_SCISSOR_TEST, 0);
    set_viewport(1, 1, 2, 3, 4);
  }
  const auto before = state();
  const std::shared_ptr<Engine> engine = make_gl_engine(join());
  EXPECT_EQ((arange(engine, 64) + 1).read(), counting({64}));
  EXPECT_EQ(state(), before);
}

TEST_P(Interop, LeavesTheApplicationsErrorForItToFind) {
  const std::shared_ptr<Engine> engine = make_gl_engine(join());
  glLineWidth(-1);
  EXPECT_EQ(sum(ones(engine, {3})).item(), 3);
  EXPECT_EQ(glGetError(), GL_INVALID_VALUE);
}

TEST_P(Interop, ReadsFloatsAndWritesEachNumberOfChannels) {
  const std::shared_ptr<Engine> engine = make_gl_engine(join());
  const std::array<float, 4> pixel{1.0001F, -1e30F, 3, 4};
  const GlTexture floats{HostApplication::texture(GL_RGBA32F, GL_FLOAT, 1, 1, pixel.data()), 1, 1};
  EXPECT_THAT(from_texture(engine, floats, 3).to_vector(), ElementsAre(1.0001F, -1e30F, 3));

  const GlTexture target = counting_bytes(1, 1);
  const auto drawn = [&](const Shape& shape) {
    to_texture(engine->upload(counting(shape)) / 255, target);
    return pixels_of(target);
  };
  EXPECT_THAT(drawn({1, 1}), ElementsAre(1, 1, 1, 255));
  EXPECT_THAT(drawn({1, 1, 2}), ElementsAre(1, 2, 0, 255));
  EXPECT_THAT(drawn({1, 1, 1, 3}), ElementsAre(1, 2, 3, 255));
  const GlTexture grey = counting_bytes(2, 1);
  to_texture(tensor(engine, {1, 2}, {0, 1}), grey);
  EXPECT_THAT(pixels_of(grey), ElementsAre(0, 0, 0, 255, 255, 255, 255, 255));
}

TEST_P(Interop, RefusesWhatDoesNotFitAndStaysUsable) {
  const std::shared_ptr<Engine> engine = make_gl_engine(join());
  const GlTexture texture = counting_bytes(2, 3);
  const GLuint cube = HostApplication::name(glGenTextures);
  glBindTexture(GL_TEXTURE_CUBE_MAP, cube);
  const GLuint integers = HostApplication::texture(GL_RGBA32UI, GL_UNSIGNED_INT, 1, 1, nullptr);
  EXPECT_THAT(message_of([&] {
                from_texture(engine, {9999, 1, 1});
              }),
              HasSubstr("not the name of a texture"));
  EXPECT_THAT(message_of([&] {
                from_texture(engine, {cube, 1, 1});
              }),
              HasSubstr("not a GL_TEXTURE_2D"));
  EXPECT_THAT(message_of([&] {
                from_texture(engine, {integers, 1, 1});
              }),
              HasSubstr("holds integers"));
  EXPECT_THAT(message_of([&] {
                to_texture(ones(engine, {2, 3, 4}), texture);
              }),
              HasSubstr("needs float32[3,2]"));
  const GlTexture raised = counting_bytes(2, 2);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_BASE_LEVEL, 1);
  EXPECT_THAT(message_of([&] { from_texture(engine, raised); }), HasSubstr("base level 1"));
  EXPECT_EQ(from_texture(engine, texture).shape(), Shape({3, 2, 4}));
  EXPECT_EQ(engine->memory().live, Usage{});
}

INSTANTIATE_TEST_SUITE_P(, Interop, testing::Values("adopted", "shared"),
                         [](const auto& test) { return test.param; });

TEST(AnEngineOfItsOwn, LeavesTheApplicationsContextCurrent) {
  const HostApplication host;
  const std::shared_ptr<Engine> engine = make_gl_engine();
  EXPECT_EQ(sum(ones(engine, {3})).item(), 3);
  EXPECT_EQ(eglGetCurrentContext(), host.context);
  EXPECT_THAT(message_of([&] {
                from_texture(engine, {1, 1, 1});
              }),
              HasSubstr("adopt_gl_context()"));
}

TEST(AnEngineOfItsOwn, IsNotTakenForAnApplication) {
  const std::shared_ptr<Engine> engine = make_gl_engine();
  ones(engine, {3});
  EXPECT_THAT(message_of<DeviceError>([] { adopt_gl_context(); }),
              HasSubstr("no EGL context of the application"));
}

TEST(ASharedContext, WorksInTheTwoStatesThatAnAdoptedOneRefuses) {
  const HostApplication host;
  const std::shared_ptr<Engine> adopted = make_gl_engine(adopt_gl_context());
  const std::shared_ptr<Engine> shared = make_gl_engine(share_gl_context());
  host.set_hostile_state();
  GLint program = 0;
  glGetIntegerv(GL_CURRENT_PROGRAM, &program);
  glDeleteProgram(program);
  EXPECT_THAT(message_of([&] { ones(adopted, {3}); }), HasSubstr("program has been deleted"));

  const auto before = host.state();
  const GLuint query = HostApplication::name(glGenQueries);
  glBeginQuery(GL_ANY_SAMPLES_PASSED, query);
  EXPECT_EQ(sum(ones(shared, {3})).item(), 3);
  glEndQuery(GL_ANY_SAMPLES_PASSED);
  GLuint drawn = GL_TRUE;
  glGetQueryObjectuiv(query, GL_QUERY_RESULT, &drawn);
  EXPECT_EQ(drawn, GL_FALSE);
  EXPECT_EQ(host.state(), before);
  EXPECT_EQ(glGetError(), GL_NO_ERROR);
}

TEST(AnAdoptedContext, IsNotDrawnInDuringTheApplicationsQuery) {
  const HostApplication host;
  const std::shared_ptr<Engine> engine = make_gl_engine(adopt_gl_context());
  glBeginQuery(GL_ANY_SAMPLES_PASSED, HostApplication::name(glGenQueries));
  EXPECT_THAT(message_of([&] { ones(engine, {3}); }), HasSubstr("occlusion query is active"));
  glEndQuery(GL_ANY_SAMPLES_PASSED);
  EXPECT_EQ(sum(ones(engine, {3})).item(), 3);
}

}  // namespace
}  // namespace lockstep::test
