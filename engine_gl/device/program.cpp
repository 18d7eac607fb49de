#include "engine_gl/device/program.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "common/base/files.h"
#include "engine_gl/planning/weights.h"

namespace lockstep::gl {
namespace {

/// Throws BuildError with the object's log unless its `status` is true.
void check_status(auto get_parameter, auto get_log, GLuint id, GLenum status,
                  std::string_view kernel) {
  GLint succeeded = GL_FALSE;
  get_parameter(id, status, &succeeded);
  if (succeeded == GL_TRUE) return;
  std::array<char, 4096> log{};
  get_log(id, log.size(), nullptr, log.data());
  const std::string text = log.data();
  throw BuildError(kernel, text.substr(0, text.find_last_not_of('\n') + 1));
}

}  // namespace

void dump_shader(const ShaderSpec& spec, const std::string& folder) {
  const std::string source = shader_source(spec);
  const auto [once, each_step] = weight_of(spec);
  create_folder(folder);
  write_file(fmt::format("{}/{}-{:016x}.{}", folder, spec.kernel, std::hash<std::string>{}(source),
                         spec.compute ? "comp" : "frag"),
             fmt::format("{}// Weighed as {} cycles.\n", source, once + each_step));
}

void link_program(Context& context, const Object& program, const std::vector<Shader>& shaders,
                  std::string_view name) {
  const GlApi& gl = context.use();
  std::vector<Object> compiled;
  for (const auto& [kind, source] : shaders) {
    const Object& shader = compiled.emplace_back(context, kind);
    const char* text = source.c_str();
    gl.ShaderSource(shader.id(), 1, &text, nullptr);
    gl.CompileShader(shader.id());
    check_status(gl.GetShaderiv, gl.GetShaderInfoLog, shader.id(), GL_COMPILE_STATUS, name);
    gl.AttachShader(program.id(), shader.id());
  }
  gl.LinkProgram(program.id());
  // The driver cannot free a shader that is still attached.
  for (const Object& shader : compiled) gl.DetachShader(program.id(), shader.id());
  check_status(gl.GetProgramiv, gl.GetProgramInfoLog, program.id(), GL_LINK_STATUS, name);
}

Program::Program(Context& context, const ShaderSpec& spec, ProgramStore& store)
    : context_(context),
      object_(context, Object::Kind::program),
      compute_(spec.compute),
      work_group_rows_(spec.work_group_rows) {
  const std::string source = shader_source(spec);
  const char* folder = std::getenv("LOCKSTEP_SHADER_DIR");
  if (folder != nullptr && *folder != 0) dump_shader(spec, folder);
  const std::string key = compute_ ? source : source + vertex_shader_source(spec);
  if (!load(store.load(key))) {
    build(spec, source);
    if (store.is_on()) store.save(key, binary());
  }

  const GlApi& gl = context.use();
  const GLuint id = object_.id();
  gl.UseProgram(id);
  for (std::size_t unit = 0; unit < spec.inputs.size(); ++unit) {
    const std::string sampler = spec.inputs[unit].name + "_texture";
    gl.Uniform1i(gl.GetUniformLocation(id, sampler.c_str()), static_cast<GLint>(unit));
  }
  find_slots();
}

bool Program::load(const std::optional<ProgramBinary>& binary) {
  if (!binary) return false;
  const GlApi& gl = context_.use();
  gl.ProgramBinary(object_.id(), binary->format, binary->bytes.data(),
                   static_cast<GLsizei>(binary->bytes.size()));
  // A driver may refuse any binary, and one of an unknown format with an error.
  GLint linked = GL_FALSE;
  if (gl.GetError() == GL_NO_ERROR) gl.GetProgramiv(object_.id(), GL_LINK_STATUS, &linked);
  return linked == GL_TRUE;
}

void Program::build(const ShaderSpec& spec, const std::string& source) {
  using Kind = Object::Kind;
  std::vector<Shader> shaders{{compute_ ? Kind::compute_shader : Kind::fragment_shader, source}};
  if (!compute_) shaders.push_back({Kind::vertex_shader, vertex_shader_source(spec)});
  context_.use().ProgramParameteri(object_.id(), GL_PROGRAM_BINARY_RETRIEVABLE_HINT, GL_TRUE);
  link_program(context_, object_, shaders, spec.kernel);
}

ProgramBinary Program::binary() const {
  const GlApi& gl = context_.use();
  GLint length = 0;
  gl.GetProgramiv(object_.id(), GL_PROGRAM_BINARY_LENGTH, &length);
  ProgramBinary binary{0, std::string(length, '\0')};
  if (length > 0)
    gl.GetProgramBinary(object_.id(), length, nullptr, &binary.format, binary.bytes.data());
  return binary;
}

void Program::find_slots() {
  for (ActiveUniform& uniform : active_uniforms(context_.use(), object_.id())) {
    if (uniform.name == "out_region") {
      region_location_ = uniform.location;
    } else if (!uniform.is_texture()) {
      slots_.push_back(std::move(uniform));
    }
  }
}

Program::Values Program::values_of(std::span<const Uniform> uniforms) const {
  Values values(slots_.size());
  places_.resize(slots_.size());
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const std::string& name = slots_[i].name;
    std::size_t& place = places_[i];
    if (place >= uniforms.size() || uniforms[place].name != name)
      place = std::ranges::find(uniforms, name, &Uniform::name) - uniforms.begin();
    if (place == uniforms.size()) throw Error("the uniform " + name + " has no value");
    values[i] = uniforms[place].bits;
  }
  return values;
}

void Program::use(const Values& values) const {
  const GlApi& gl = context_.use();
  gl.UseProgram(object_.id());
  for (auto value = values.begin(); const auto& [name, type, location] : slots_) {
    const GLint* ints = value->data();
    const auto floats = std::bit_cast<std::array<GLfloat, 4>>(*value);
    const auto words = std::bit_cast<std::array<GLuint, 4>>(*value++);
    switch (type) {
      case GL_FLOAT: gl.Uniform1fv(location, 1, floats.data()); break;
      case GL_UNSIGNED_INT: gl.Uniform1uiv(location, 1, words.data()); break;
      case GL_UNSIGNED_INT_VEC4: gl.Uniform4uiv(location, 1, words.data()); break;
      case GL_INT:
      case GL_BOOL: gl.Uniform1iv(location, 1, ints); break;
      case GL_INT_VEC2:
      case GL_BOOL_VEC2: gl.Uniform2iv(location, 1, ints); break;
      case GL_INT_VEC3: gl.Uniform3iv(location, 1, ints); break;
      case GL_INT_VEC4:
      case GL_BOOL_VEC4: gl.Uniform4iv(location, 1, ints); break;
      default: throw Error("the uniform " + name + " has a type that kernels cannot be given");
    }
  }
}

}  // namespace lockstep::gl
