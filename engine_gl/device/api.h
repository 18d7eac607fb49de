#pragma once

// EGL and GLES are loaded at run time, so that a machine without them gets a message.

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

// clang-format off
#define LOCKSTEP_EGL_FUNCTIONS(F) \
  F(BindAPI) F(ChooseConfig) F(CreateContext) F(DestroyContext) F(GetCurrentContext) \
  F(GetDisplay) F(GetError) F(GetProcAddress) F(Initialize) F(MakeCurrent) F(QueryString)

#define LOCKSTEP_GLES30_FUNCTIONS(F) \
  F(ActiveTexture) F(AttachShader) F(BeginQuery) F(BindBuffer) F(BindBufferBase) \
  F(BindFramebuffer) F(BindTexture) F(BufferData) F(CheckFramebufferStatus) \
  F(ClearBufferuiv) F(ColorMask) \
  F(CompileShader) F(CreateProgram) F(CreateShader) F(DeleteBuffers) F(DeleteFramebuffers) \
  F(DeleteProgram) F(DeleteQueries) F(DeleteShader) F(DeleteTextures) F(Disable) F(DrawArrays) \
  F(EndQuery) F(Finish) F(Flush) F(FramebufferTexture2D) F(GenBuffers) F(GenFramebuffers) \
  F(GenQueries) F(GenTextures) F(GetActiveUniform) F(GetError) F(GetIntegerv) \
  F(GetProgramBinary) F(ProgramBinary) F(ProgramParameteri) \
  F(GetProgramInfoLog) F(GetProgramiv) F(GetQueryObjectuiv) F(GetShaderInfoLog) F(GetShaderiv) \
  F(GetString) F(GetUniformLocation) F(LinkProgram) F(MapBufferRange) F(ReadPixels) \
  F(ShaderSource) F(TexParameteri) F(TexStorage2D) F(TexSubImage2D) F(Uniform1fv) F(Uniform1i) \
  F(Uniform1iv) F(Uniform1uiv) F(Uniform2iv) F(Uniform3iv) F(Uniform4iv) F(Uniform4uiv) \
  F(UnmapBuffer) F(UseProgram) F(Viewport)

#define LOCKSTEP_GLES31_FUNCTIONS(F) F(BindImageTexture) F(DispatchCompute) F(MemoryBarrier)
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
};
// NOLINTEND(bugprone-macro-parentheses)

/// Throws DeviceError if the library is not installed.
const EglApi& egl();
/// Throws DeviceError if a function of ES 3.0 is missing.
GlApi load_gl_api();

}  // namespace lockstep::gl
