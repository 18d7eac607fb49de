#include "engine_gl/hostile/layer.h"

#include <span>

#include "engine_gl/hostile/rewrite.h"

namespace lockstep::gl {
namespace {

struct Layers {
  std::mutex mutex;
  std::map<EGLContext, HostileLayer*> by_context;
};

Layers& all_layers() {
  static Layers& layers = *new Layers;  // Never destroyed, since a static tensor may have one.
  return layers;
}

auto with_layers(auto use) {
  const std::scoped_lock lock(all_layers().mutex);
  return use(all_layers().by_context);
}

}  // namespace

HostileLayer& HostileLayer::current() {
  return *with_layers([](auto& layers) { return layers.at(egl().GetCurrentContext()); });
}

template <auto function, class Hook>
void HostileLayer::watch(Hook /*stateless*/) {
  if (driver_.*function == nullptr) return;
  context_.functions().*function = [](auto... arguments) {
    HostileLayer& layer = current();
    Hook()(layer, arguments...);
    return (layer.driver_.*function)(arguments...);
  };
}

HostileLayer::HostileLayer(Context& context)
    : context_(context),
      driver_(context.use()),
      renderer_(std::string("hostile ") +
                reinterpret_cast<const char*>(driver_.GetString(GL_RENDERER))) {
  with_layers([&](auto& layers) { layers[handle_] = this; });
  rewrite_shaders();
  watch_accesses();
}

HostileLayer::~HostileLayer() {
  context_.functions() = driver_;
  with_layers([&](auto& layers) { layers.erase(handle_); });
}

void HostileLayer::rewrite_shaders() {
  GlApi& gl = context_.functions();
  gl.ShaderSource = [](GLuint shader, GLsizei /*one*/, const GLchar* const* texts,
                       const GLint* /*none*/) {
    const GlApi& driver = current().driver_;
    GLint type = 0;
    driver.GetShaderiv(shader, GL_SHADER_TYPE, &type);
    const std::string source =
        type == GL_VERTEX_SHADER ? *texts : hostile_shader(*texts, type == GL_COMPUTE_SHADER);
    const char* text = source.c_str();
    driver.ShaderSource(shader, 1, &text, nullptr);
  };
  // Such programs must not be kept, nor such results be taken for the driver's own.
  gl.GetIntegerv = [](GLenum name, GLint* values) {
    current().driver_.GetIntegerv(name, values);
    if (name == GL_NUM_PROGRAM_BINARY_FORMATS) *values = 0;
  };
  gl.GetString = [](GLenum name) {
    const HostileLayer& layer = current();
    return name == GL_RENDERER ? reinterpret_cast<const GLubyte*>(layer.renderer_.c_str())
                               : layer.driver_.GetString(name);
  };
}

void HostileLayer::watch_accesses() {
  using Layer = HostileLayer;
  watch<&GlApi::DrawArrays>([](Layer& layer, auto...) {
    layer.note_shader_accesses();
    layer.note_attachment(Hazards::draw);
  });
  watch<&GlApi::DispatchCompute>([](Layer& layer, auto...) {
    layer.note_shader_accesses();
    layer.hazards_.write_storage();
  });
  watch<&GlApi::ReadPixels>([](Layer& layer, auto...) { layer.note_attachment(Hazards::read); });
  watch<&GlApi::ClearBufferuiv>(
      [](Layer& layer, auto...) { layer.note_attachment(Hazards::clear); });
  watch<&GlApi::TexSubImage2D>([](Layer& layer, auto...) {
    const GLint texture = layer.driver_.integer(GL_TEXTURE_BINDING_2D);
    layer.report(layer.hazards_.access(texture, Hazards::upload));
  });
  const auto on_buffer_read = [](Layer& layer, GLenum target, auto...) {
    if (target == GL_SHADER_STORAGE_BUFFER) layer.report(layer.hazards_.read_storage());
  };
  watch<&GlApi::MapBufferRange>(on_buffer_read);
  watch<&GlApi::CopyBufferSubData>(on_buffer_read);
  watch<&GlApi::MemoryBarrier>([](Layer& layer, GLbitfield bits) { layer.hazards_.barrier(bits); });
  watch<&GlApi::Finish>([](Layer& layer) { layer.hazards_.finish(); });
  watch<&GlApi::DeleteTextures>([](Layer& layer, GLsizei count, const GLuint* textures) {
    for (const GLuint texture : std::span(textures, count)) layer.hazards_.forget(texture);
  });
}

void HostileLayer::note_shader_accesses() {
  const GLuint program = driver_.integer(GL_CURRENT_PROGRAM);
  std::vector<GLint> stored;
  for (const ActiveUniform& uniform : active_uniforms(driver_, program)) {
    if (!uniform.is_texture()) continue;
    GLint unit = 0;
    driver_.GetUniformiv(program, uniform.location, &unit);
    if (uniform.type != GL_UNSIGNED_INT_IMAGE_2D) {
      report(hazards_.access(texture_on(unit), Hazards::fetch));
      continue;
    }
    const GLint texture = driver_.integer(GL_IMAGE_BINDING_NAME, unit);
    driver_.integer(GL_IMAGE_BINDING_ACCESS, unit) == GL_READ_ONLY
        ? report(hazards_.access(texture, Hazards::image_load))
        : stored.push_back(texture);
  }
  for (const GLint texture : stored) report(hazards_.store(texture));
}

GLuint HostileLayer::texture_on(GLint unit) const {
  const GLint active = driver_.integer(GL_ACTIVE_TEXTURE);
  driver_.ActiveTexture(GL_TEXTURE0 + unit);
  const GLint texture = driver_.integer(GL_TEXTURE_BINDING_2D);
  driver_.ActiveTexture(active);
  return texture;
}

void HostileLayer::note_attachment(const Hazards::Way& way) {
  for (int target = 0; target < max_targets; ++target) {
    const auto parameter = [&](GLenum name) {
      GLint value = 0;
      driver_.GetFramebufferAttachmentParameteriv(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0 + target,
                                                  name, &value);
      return value;
    };
    if (parameter(GL_FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) == GL_TEXTURE)
      report(hazards_.access(parameter(GL_FRAMEBUFFER_ATTACHMENT_OBJECT_NAME), way));
  }
}

void HostileLayer::report(const std::string& hazard) {
  if (!hazard.empty()) context_.fail(hazard);
}

}  // namespace lockstep::gl
