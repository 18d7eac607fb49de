// Finds the edges of an image inside an application's own GL context, without leaving the GPU.

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl3.h>

#include <iostream>

#include <lockstep/gl_interop.h>
#include <lockstep/lockstep.h>

using namespace lockstep;

namespace {

constexpr int side = 24;

/// Sobel's operator on the mean of the colours.
Tensor edges_of(const Tensor& colours) {
  const Tensor filters =
      tensor(colours, {3, 3, 1, 2}, {-1, -1, 0, -2, 1, -1, -2, 0, 0, 0, 2, 0, -1, 1, 0, 2, 1, 1});
  const Tensor grey = mean(colours, {.axes = {2}, .keep_dims = true});
  const Tensor slopes = conv2d(grey, filters, {.padding = Padding::same()});
  return sqrt(sum(square(slopes), {.axes = {2}}));
}

// From here on, this is the application.

void make_context() {
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  eglInitialize(display, nullptr, nullptr);
  const std::array<EGLint, 3> version{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
  EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version.data());
  eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
}

/// It is left bound as the framebuffer.
GlTexture make_target() {
  GLuint texture = 0;
  GLuint framebuffer = 0;
  glGenTextures(1, &texture);
  glBindTexture(GL_TEXTURE_2D, texture);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, side, side);
  glGenFramebuffers(1, &framebuffer);
  glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
  glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
  glClear(GL_COLOR_BUFFER_BIT);
  return {texture, side, side};
}

}  // namespace

int main() {
  make_context();
  const GlTexture scene = make_target();
  glEnable(GL_SCISSOR_TEST);
  glScissor(6, 8, 12, 8);
  glClearColor(1, 1, 0, 1);
  glClear(GL_COLOR_BUFFER_BIT);

  const auto gpu = make_gl_engine(adopt_gl_context());
  to_texture(edges_of(from_texture(gpu, scene, 3)), scene);

  std::array<std::array<GLubyte, 4>, side * side> pixels{};
  glReadPixels(0, 0, side, side, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
  int lit = 0;
  for (int i = 0; i < side * side; ++i) {
    lit += pixels[i][0] > 127 ? 1 : 0;
    std::cout << (pixels[i][0] > 127 ? '#' : '.') << (i % side == side - 1 ? "\n" : "");
  }
  // The outline is one pixel thick on each side of the rectangle's border.
  return lit == 14 * 10 - 10 * 6 && glIsEnabled(GL_SCISSOR_TEST) == GL_TRUE ? 0 : 1;
}
