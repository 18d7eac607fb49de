#include "common/base/numeric.h"
#include "common/base/text.h"
#include "engine_gl/probe/probe.h"

namespace lockstep::gl {
namespace {

using Kind = Object::Kind;
using Pixel = std::array<float, 4>;

constexpr GLsizei width = 256;

Object texture_on(Context& context, int unit, GLenum format, GLsizei height) {
  Object texture(context, Kind::texture);
  const GlApi& gl = context.use();
  gl.ActiveTexture(GL_TEXTURE0 + unit);
  gl.BindTexture(GL_TEXTURE_2D, texture.id());
  gl.TexStorage2D(GL_TEXTURE_2D, 1, format, width, height);
  gl.TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
  gl.TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
  return texture;
}

}  // namespace

std::vector<float> RawDraw::run(GlDevice& device,
                                const std::vector<std::array<float, 2>>& operands) const {
  Context& context = device.context();
  const Context::Visit visit(context);
  const GlApi& gl = context.use();
  const auto height = static_cast<GLsizei>(ceil_div(std::ssize(operands), width));
  std::vector<Pixel> pixels(width * height, Pixel{1, 1, 1, 1});
  for (std::size_t i = 0; i < operands.size(); ++i) pixels[i] = {operands[i][0], operands[i][1]};
  const auto write = [&](GLenum format, GLenum type) {
    gl.TexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, width, height, format, type, pixels.data());
  };

  const Object source = texture_on(context, 0, GL_RGBA32F, height);
  write(GL_RGBA, GL_FLOAT);
  {
    // Its memory is what a driver that does not clear would hand out next.
    const Object used = texture_on(context, 1, GL_RGBA32UI, height);
    write(GL_RGBA_INTEGER, GL_UNSIGNED_INT);
    gl.BindTexture(GL_TEXTURE_2D, 0);
  }
  const Object fresh = texture_on(context, 1, GL_RGBA32UI, height);
  const Object target = texture_on(context, 2, to_half ? GL_RGBA16F : GL_RGBA32UI, height);
  gl.FramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, target.id(), 0);
  if (gl.CheckFramebufferStatus(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE) return {};

  const Object program(context, Kind::program);
  link_program(context, program,
               {{Kind::vertex_shader, vertex_shader_source({})},
                {Kind::fragment_shader,
                 fmt::format("#version 300 es\n#define EXPRESSION {}\n{}{}", expression,
                             to_half ? "#define TO_HALF\n" : "", glsl_file("probe/raw.glsl"))}},
               expression);
  gl.UseProgram(program.id());
  gl.Uniform1i(gl.GetUniformLocation(program.id(), "fresh"), 1);
  gl.Viewport(0, 0, width, height);
  gl.DrawArrays(GL_TRIANGLES, 0, 3);
  gl.ReadPixels(0, 0, width, height, to_half ? GL_RGBA : GL_RGBA_INTEGER,
                to_half ? GL_FLOAT : GL_UNSIGNED_INT, pixels.data());
  context.check("probing the driver");

  std::vector<float> results(operands.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = pixels[i][0];
  return results;
}

}  // namespace lockstep::gl
