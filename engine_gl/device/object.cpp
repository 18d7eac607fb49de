#include "engine_gl/device/object.h"

namespace lockstep::gl {

Object::Object(Context& context, Kind kind) : context_(context), kind_(kind) {
  const GlApi& gl = context.use();
  switch (kind) {
    case Kind::texture: gl.GenTextures(1, &id_); break;
    case Kind::program: id_ = gl.CreateProgram(); break;
    case Kind::buffer: gl.GenBuffers(1, &id_); break;
    case Kind::framebuffer: gl.GenFramebuffers(1, &id_); break;
    case Kind::query: gl.GenQueries(1, &id_); break;
    case Kind::sampler: gl.GenSamplers(1, &id_); break;
    case Kind::vertex_array: gl.GenVertexArrays(1, &id_); break;
    case Kind::vertex_shader: id_ = gl.CreateShader(GL_VERTEX_SHADER); break;
    case Kind::fragment_shader: id_ = gl.CreateShader(GL_FRAGMENT_SHADER); break;
    case Kind::compute_shader: id_ = gl.CreateShader(GL_COMPUTE_SHADER); break;
  }
  if (id_ == 0) context.fail("GL could not create an object");
  if (is_small()) ++context_.small_objects;
}

Object::~Object() {
  if (id_ == 0) return;
  if (is_small()) --context_.small_objects;
  context_.dispose([kind = kind_, id = id_](const GlApi& gl) {
    switch (kind) {
      case Kind::texture: return gl.DeleteTextures(1, &id);
      case Kind::program: return gl.DeleteProgram(id);
      case Kind::buffer: return gl.DeleteBuffers(1, &id);
      case Kind::framebuffer: return gl.DeleteFramebuffers(1, &id);
      case Kind::query: return gl.DeleteQueries(1, &id);
      case Kind::sampler: return gl.DeleteSamplers(1, &id);
      case Kind::vertex_array: return gl.DeleteVertexArrays(1, &id);
      default: return gl.DeleteShader(id);
    }
  });
}

Fence::Fence(Context& context)
    : context_(context), sync_(context.use().FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0)) {
  if (sync_ == nullptr) context.fail("GL could not create a fence");
  context.use().Flush();
  ++context.small_objects;
}

Fence::~Fence() {
  --context_.small_objects;
  context_.dispose([sync = sync_](const GlApi& gl) { gl.DeleteSync(sync); });
}

bool Fence::is_passed() const {
  return context_.use().ClientWaitSync(sync_, 0, 0) != GL_TIMEOUT_EXPIRED;
}

void Fence::hold_back_commands() const { context_.use().WaitSync(sync_, 0, GL_TIMEOUT_IGNORED); }

}  // namespace lockstep::gl
