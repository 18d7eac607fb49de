// A driver that runs out of memory, loses its context or drops a job, played by standing between
// the engine and the real one.

#include "engine_gl/device/displays.h"
#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

/// GL's function pointers cannot capture, so the mock's state is here.
struct Script {
  gl::GlApi real;
  int allocations_to_refuse = 0;
  GLenum error = GL_NO_ERROR;
} script;

class FailingDriver : public testing::Test {
 protected:
  FailingDriver() {
    script = {driver};
    driver.GetError = [] {
      return script.error == GL_NO_ERROR ? script.real.GetError()
                                         : std::exchange(script.error, GL_NO_ERROR);
    };
    driver.TexStorage2D = [](GLenum target, GLsizei levels, GLenum format, GLsizei width,
                             GLsizei height) {
      if (script.allocations_to_refuse-- > 0) {
        script.error = GL_OUT_OF_MEMORY;
      } else {
        script.real.TexStorage2D(target, levels, format, width, height);
      }
    };
  }

  /// A tensor on a new engine, whose pool holds a texture with other values.
  Tensor operand(Stage stage = Stage::fragment) {
    engine = make_gl_engine(device, {.stage = stage});
    Tensor x = engine->upload(counting({2, 2}));
    neg(x).read();
    return x;
  }

  std::shared_ptr<GlDevice> device = open_gl_device();
  gl::GlApi& driver = device->context().functions();
  std::shared_ptr<Engine> engine;
};

TEST_F(FailingDriver, OutOfMemoryDrainsThePoolAndTriesAgain) {
  const Tensor x = operand();
  ASSERT_EQ(engine->memory().pooled.count, 1);
  script.allocations_to_refuse = 1;
  const Tensor y = tile(x, {1, 2});
  EXPECT_THAT(numbers_of(y), ElementsAre(1, 2, 1, 2, 3, 4, 3, 4));
  EXPECT_EQ(engine->memory().pooled.count, 0);
}

TEST_F(FailingDriver, OutOfMemoryForGoodLeaksNothingAndLeavesTheEngineUsable) {
  const Tensor x = tile(operand(), {9, 9});
  const Usage before = engine->memory().live;
  script.allocations_to_refuse = 2;
  EXPECT_THAT(message_of<OutOfMemory>([&] { softmax(x); }),
              HasSubstr("no memory for a texture of"));
  EXPECT_EQ(engine->memory().live, before);
  EXPECT_THAT(numbers_of(max(x)), ElementsAre(4));
}

TEST_F(FailingDriver, ADroppedDrawIsAnErrorAndNotStaleData) {
  const Tensor x = operand();
  driver.DrawArrays = [](GLenum, GLint, GLsizei) {};
  const Tensor dropped = relu(x);
  driver.DrawArrays = script.real.DrawArrays;
  EXPECT_THAT(message_of<DeviceError>([&] { abs(dropped).read(); }), HasSubstr("killed a job"));
  EXPECT_THROW(x.read(), DeviceError);
}

TEST_F(FailingDriver, ADrawCutShortIsAnError) {
  const Tensor x = tile(operand(), {32, 32});
  x.read();
  // The job is killed when it has written all but the last of the 32 rows of texels.
  driver.DrawArrays = [](GLenum mode, GLint first, GLsizei count) {
    gl::extension_function<decltype(&glScissor)>("glScissor")(0, 0, 32, 31);
    script.real.Enable(GL_SCISSOR_TEST);
    script.real.DrawArrays(mode, first, count);
    script.real.Disable(GL_SCISSOR_TEST);
  };
  EXPECT_THAT(message_of<DeviceError>([&] { neg(x).read(); }), HasSubstr("killed a job"));
}

TEST_F(FailingDriver, ADispatchCutShortIsAnError) {
  const Tensor x = tile(operand(Stage::compute), {20, 20});
  driver.DispatchCompute = [](GLuint, GLuint, GLuint) { script.real.DispatchCompute(1, 1, 1); };
  EXPECT_THAT(message_of<DeviceError>([&] { relu(x).read(); }), HasSubstr("killed a job"));
}

TEST_F(FailingDriver, AnAsynchronousReadAnswersForTheWorkBeforeItOnly) {
  const Tensor x = tile(operand(Stage::compute), {20, 20});
  Readback earlier = max(x).read_async();
  driver.DispatchCompute = [](GLuint, GLuint, GLuint) {};
  Readback later = relu(x).read_async();
  EXPECT_THAT(numbers_of(earlier.get()), ElementsAre(4));
  EXPECT_THAT(message_of<DeviceError>([&] { later.get(); }), HasSubstr("killed a job"));
}

TEST_F(FailingDriver, ALostContextIsAnErrorFromThenOn) {
  const Tensor x = operand();
  driver.GetGraphicsResetStatus = []() -> GLenum { return 0x8255; };  // GL_UNKNOWN_CONTEXT_RESET
  EXPECT_THAT(message_of<DeviceError>([&] { x.read(); }), HasSubstr("context was lost"));
  driver.GetGraphicsResetStatus = nullptr;
  EXPECT_THAT(message_of<DeviceError>([&] { relu(x); }), HasSubstr("must be opened again"));
  EXPECT_EQ(engine->memory().live.count, 1);
}

}  // namespace
}  // namespace lockstep::test
