#pragma once

// EGL and GLES are loaded at run time, so that a machine without them gets a message.

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include <array>
#include <string>
#include <vector>

// clang-format off
#define LOCKSTEP_EGL_FUNCTIONS(F) \
  F(BindAPI) F(ChooseConfig) F(CreateContext) F(DestroyContext) F(GetCurrentContext) \
  F(GetCurrentDisplay) F(GetCurrentSurface) F(GetDisplay) F(GetError) F(GetProcAddress) \
  F(Initialize) F(MakeCurrent) F(QueryAPI) F(QueryContext) F(QueryString)

#define LOCKSTEP_GLES30_FUNCTIONS(F) \
  F(ActiveTexture) F(AttachShader) F(DetachShader) F(BeginQuery) F(BindBuffer) F(BindBufferBase) \
  F(BindBufferRange) F(BindFramebuffer) F(BindSampler) F(BindTexture) F(BindVertexArray) \
  F(BufferData) F(CheckFramebufferStatus) F(ClearBufferuiv) F(ClientWaitSync) F(ColorMask) \
  F(CompileShader) F(CopyBufferSubData) F(CreateProgram) F(CreateShader) F(DeleteBuffers) \
  F(DeleteFramebuffers) F(DeleteProgram) F(DeleteQueries) F(DeleteSamplers) F(DeleteShader) \
  F(DeleteSync) F(DeleteTextures) F(DeleteVertexArrays) F(Disable) F(DrawArrays) F(Enable) \
  F(DrawBuffers) \
  F(EndQuery) F(FenceSync) F(Finish) F(Flush) F(FramebufferTexture2D) F(GenBuffers) \
  F(GenFramebuffers) F(GenQueries) F(GenSamplers) F(GenTextures) F(GenVertexArrays) \
  F(GetActiveUniform) F(GetBooleanv) F(GetError) F(GetFramebufferAttachmentParameteriv) \
  F(GetInteger64i_v) F(GetIntegeri_v) F(GetIntegerv) F(GetProgramBinary) F(GetProgramInfoLog) \
  F(GetProgramiv) F(GetQueryObjectuiv) F(GetQueryiv) F(GetShaderInfoLog) F(GetShaderiv) \
  F(GetFloatv) F(GetString) F(GetTexParameteriv) F(GetUniformLocation) F(IsEnabled) F(IsTexture) \
  F(GetUniformiv) F(LinkProgram) F(MapBufferRange) \
  F(PauseTransformFeedback) F(PixelStorei) F(ProgramBinary) F(ProgramParameteri) F(ReadPixels) \
  F(ResumeTransformFeedback) F(SamplerParameteri) F(ShaderSource) F(TexParameteri) \
  F(TexStorage2D) F(TexSubImage2D) F(Uniform1fv) F(Uniform1i) F(Uniform1iv) F(Uniform1uiv) \
  F(Uniform2iv) F(Uniform3iv) F(Uniform4iv) F(Uniform4uiv) F(UnmapBuffer) F(UseProgram) \
  F(Viewport) F(WaitSync)

#define LOCKSTEP_GLES31_FUNCTIONS(F) \
  F(BindImageTexture) F(DispatchCompute) F(GetTexLevelParameteriv) F(MemoryBarrier)
// clang-format on

namespace lockstep::gl {

// A macro argument cannot be put in parentheses where it is a declarator.
// NOLINTBEGIN(bugprone-macro-parentheses)
struct EglApi {
#define LOCKSTEP_DECLARE(name) decltype(&egl##name) name = nullptr;
  LOCKSTEP_EGL_FUNCTIONS(LOCKSTEP_DECLARE)
#undef LOCKSTEP_DECLARE
};

struct GlApi {
#define LOCKSTEP_DECLARE(name) decltype(&gl##name) name = nullptr;
  LOCKSTEP_GLES30_FUNCTIONS(LOCKSTEP_DECLARE)
  /// Null on ES 3.0.
  LOCKSTEP_GLES31_FUNCTIONS(LOCKSTEP_DECLARE)
#undef LOCKSTEP_DECLARE
  /// Null unless the context reports resets.
  GLenum (*GetGraphicsResetStatus)() = nullptr;
  /// Null unless each draw buffer has a blend state and a colour mask of its own.
  void (*Enablei)(GLenum, GLuint) = nullptr;
  void (*Disablei)(GLenum, GLuint) = nullptr;
  void (*ColorMaski)(GLuint, GLboolean, GLboolean, GLboolean, GLboolean) = nullptr;
  /// Null unless there are several viewports, each with a scissor test of its own.
  void (*ViewportIndexedfv)(GLuint, const GLfloat*) = nullptr;
  /// What extensions add that would upset the engine. Each is off by default.
  std::vector<GLenum> more_capabilities;
  std::vector<GLenum> more_pixel_store;

  GLint integer(GLenum name) const {
    GLint value = 0;
    GetIntegerv(name, &value);
    return value;
  }
  GLint integer(GLenum name, GLuint index) const {
    GLint value = 0;
    GetIntegeri_v(name, index, &value);
    return value;
  }
  /// That of one draw buffer, and only if need be of the others.
  void mask_colours(const std::array<bool, 4>& lanes, GLuint buffer = 0) const;
  /// Likewise, the first viewport: x, y, width and height.
  void set_viewport(const std::array<GLfloat, 4>& box) const;
};
// NOLINTEND(bugprone-macro-parentheses)

/// A uniform that a linked program reads.
struct ActiveUniform {
  std::string name;
  GLenum type;
  GLint location;

  /// Whether its value is a texture unit or an image unit.
  bool is_texture() const {
    return type == GL_SAMPLER_2D || type == GL_UNSIGNED_INT_SAMPLER_2D ||
           type == GL_UNSIGNED_INT_IMAGE_2D;
  }
};

std::vector<ActiveUniform> active_uniforms(const GlApi& gl, GLuint program);

/// Whether this is a child of `fork` whose parent had loaded EGL. A driver would then wait for
/// threads that the child lacks, or send commands through the parent's connection to the device.
bool is_driver_inherited() noexcept;
/// Throws DeviceError if the library is not installed, or if the driver is inherited.
const EglApi& egl();
/// Throws DeviceError if a function of ES 3.0 is missing.
GlApi load_gl_api();

}  // namespace lockstep::gl
