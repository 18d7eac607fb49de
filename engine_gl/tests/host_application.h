#pragma once

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>

#include <array>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace lockstep::test {

/// A GL application with a context and a surface of its own, and the worst habits.
class HostApplication {
 public:
  HostApplication() {
    eglInitialize(display, nullptr, nullptr);
    constexpr std::array<EGLint, 5> wanted{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT,
                                           EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_NONE};
    constexpr std::array<EGLint, 3> version{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    constexpr std::array<EGLint, 5> size{EGL_WIDTH, 4, EGL_HEIGHT, 4, EGL_NONE};
    EGLConfig config = nullptr;
    EGLint count = 0;
    eglChooseConfig(display, wanted.data(), &config, 1, &count);
    context = eglCreateContext(display, config, EGL_NO_CONTEXT, version.data());
    surface = eglCreatePbufferSurface(display, config, size.data());
    if (eglMakeCurrent(display, surface, surface, context) == EGL_FALSE)
      throw std::runtime_error("the host has no context");
    glGetIntegerv(GL_MINOR_VERSION, &minor_);
  }
  HostApplication(const HostApplication&) = delete;
  ~HostApplication() {
    glEndTransformFeedback();  // Or Mesa leaks its program.
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroySurface(display, surface);
    eglDestroyContext(display, context);
  }

  /// With GL's default filters, under which a texture without mipmaps is incomplete.
  static GLuint texture(GLenum format, GLenum type, int width, int height, const void* pixels) {
    const GLuint id = name(glGenTextures);
    glBindTexture(GL_TEXTURE_2D, id);
    glTexImage2D(GL_TEXTURE_2D, 0, static_cast<GLint>(format), width, height, 0,
                 type == GL_UNSIGNED_INT ? GL_RGBA_INTEGER : GL_RGBA, type, pixels);
    return id;
  }

  void set_hostile_state() const {
    const GLuint image = name(glGenTextures);
    glBindTexture(GL_TEXTURE_2D, image);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, 2, 2);
    for (int unit = 0; unit < 12; ++unit) {
      glActiveTexture(GL_TEXTURE0 + unit);
      glBindTexture(GL_TEXTURE_2D, image);
      glBindSampler(unit, name(glGenSamplers));
      if (minor_ > 0 && unit < 4)
        glBindImageTexture(unit, image, 0, GL_FALSE, 0, GL_READ_ONLY, GL_RGBA8);
    }
    for (const GLenum capability : capabilities) glEnable(capability);
    if (minor_ > 1) glDisablei(GL_BLEND, 1);
    glBlendFunc(GL_ZERO, GL_ONE);
    glCullFace(GL_FRONT_AND_BACK);
    glDepthFunc(GL_NEVER);
    glStencilFunc(GL_NEVER, 0, 0);
    glSampleCoverage(0, GL_FALSE);
    glScissor(0, 0, 0, 0);
    glViewport(3, 5, 1, 2);
    glColorMask(GL_FALSE, GL_TRUE, GL_FALSE, GL_FALSE);
    for (const GLenum store : pixel_store) glPixelStorei(store, 8);
    for (const GLenum target : {GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER, GL_ARRAY_BUFFER})
      glBindBuffer(target, buffer());
    if (minor_ > 0) glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, buffer(), 256, 64);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, name(glGenFramebuffers));
    glBindVertexArray(name(glGenVertexArrays));
    glEnableVertexAttribArray(0);
    start_transform_feedback();
  }

  /// All of that, and more, by name.
  std::map<std::string, std::vector<GLint>> state() const {
    std::map<std::string, std::vector<GLint>> all;
    const auto note = [&](GLenum what, int index = 0, bool indexed = false) {
      std::vector<GLint>& values = all[std::to_string(what) + "/" + std::to_string(index)];
      values.resize(4);
      indexed ? glGetIntegeri_v(what, index, values.data()) : glGetIntegerv(what, values.data());
    };
    for (const GLenum what : capabilities) note(what);
    for (const GLenum what : pixel_store) note(what);
    for (const GLenum what :
         {GL_ACTIVE_TEXTURE, GL_ARRAY_BUFFER_BINDING, GL_COLOR_WRITEMASK, GL_CURRENT_PROGRAM,
          GL_DRAW_FRAMEBUFFER_BINDING, GL_READ_FRAMEBUFFER_BINDING, GL_PIXEL_PACK_BUFFER_BINDING,
          GL_PIXEL_UNPACK_BUFFER_BINDING, GL_SCISSOR_BOX, GL_TRANSFORM_FEEDBACK_ACTIVE,
          GL_TRANSFORM_FEEDBACK_PAUSED, GL_VERTEX_ARRAY_BINDING, GL_VIEWPORT}) {
      note(what);
    }
    for (int unit = 0; unit < 12; ++unit) {  // The last one is the active one.
      glActiveTexture(GL_TEXTURE0 + unit);
      note(GL_TEXTURE_BINDING_2D, unit);
      note(GL_SAMPLER_BINDING, unit);
      for (const GLenum what :
           {GL_IMAGE_BINDING_NAME, GL_IMAGE_BINDING_ACCESS, GL_IMAGE_BINDING_FORMAT}) {
        if (minor_ > 0 && unit < 8) note(what, unit, true);
      }
    }
    for (const GLenum what : {GL_SHADER_STORAGE_BUFFER_BINDING, GL_SHADER_STORAGE_BUFFER_START,
                              GL_SHADER_STORAGE_BUFFER_SIZE}) {
      if (minor_ > 0) note(what, 0, true);
    }
    if (minor_ > 1) all["second blend"] = {glIsEnabledi(GL_BLEND, 1)};
    all["current"] = {eglGetCurrentContext() == context, eglGetCurrentSurface(EGL_DRAW) == surface};
    return all;
  }

  static GLuint name(void (*generate)(GLsizei, GLuint*)) {
    GLuint id = 0;
    generate(1, &id);
    return id;
  }

  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  EGLContext context;
  EGLSurface surface;

 private:
  static constexpr auto capabilities = std::to_array<GLenum>(
      {GL_BLEND, GL_CULL_FACE, GL_DEPTH_TEST, GL_DITHER, GL_POLYGON_OFFSET_FILL,
       GL_RASTERIZER_DISCARD, GL_SAMPLE_ALPHA_TO_COVERAGE, GL_SAMPLE_COVERAGE, GL_SCISSOR_TEST,
       GL_STENCIL_TEST});
  static constexpr auto pixel_store = std::to_array<GLenum>(
      {GL_PACK_ALIGNMENT, GL_PACK_ROW_LENGTH, GL_PACK_SKIP_PIXELS, GL_PACK_SKIP_ROWS,
       GL_UNPACK_ALIGNMENT, GL_UNPACK_IMAGE_HEIGHT, GL_UNPACK_ROW_LENGTH, GL_UNPACK_SKIP_IMAGES,
       GL_UNPACK_SKIP_PIXELS, GL_UNPACK_SKIP_ROWS});

  static GLuint buffer() {
    const GLuint id = name(glGenBuffers);
    glBindBuffer(GL_COPY_WRITE_BUFFER, id);
    glBufferData(GL_COPY_WRITE_BUFFER, 1024, nullptr, GL_STATIC_DRAW);
    return id;
  }

  static void start_transform_feedback() {
    const GLuint program = glCreateProgram();
    const char* source = "#version 300 es\nvoid main() {}";
    const char* vertex_source = "#version 300 es\nvoid main() { gl_Position = vec4(0); }";
    for (const GLenum stage : {GL_VERTEX_SHADER, GL_FRAGMENT_SHADER}) {
      const GLuint shader = glCreateShader(stage);
      glShaderSource(shader, 1, stage == GL_VERTEX_SHADER ? &vertex_source : &source, nullptr);
      glCompileShader(shader);
      glAttachShader(program, shader);
    }
    const char* captured = "gl_Position";
    glTransformFeedbackVaryings(program, 1, &captured, GL_INTERLEAVED_ATTRIBS);
    glLinkProgram(program);
    glUseProgram(program);
    glBindBufferBase(GL_TRANSFORM_FEEDBACK_BUFFER, 0, buffer());
    glBeginTransformFeedback(GL_POINTS);
  }

  GLint minor_ = 0;
};

}  // namespace lockstep::test
