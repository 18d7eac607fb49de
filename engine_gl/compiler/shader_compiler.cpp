#include "engine_gl/compiler/shader_compiler.h"

#include <algorithm>
#include <array>
#include <set>

#include "common/text.h"

namespace lockstep::gl {
namespace {

struct GlslFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto glsl_files = std::to_array<GlslFile>({
#include "glsl_files.inc"
});

std::string_view glsl_file(std::string_view name) {
  const auto* file = std::ranges::find(glsl_files, name, &GlslFile::name);
  if (file == glsl_files.end()) throw Error("there is no GLSL file " + quote(name));
  return file->text;
}

/// The names by which GLSL knows a kind of lane.
struct LaneNames {
  std::string_view scalar;
  std::string_view vector;
  std::string_view codec;
};

LaneNames names_of(Lane lane) {
  switch (lane) {
    case Lane::float32: return {"float", "vec4", "float"};
    case Lane::float16: return {"float", "vec4", "half"};
    case Lane::int32: return {"int", "ivec4", "int"};
    case Lane::boolean: return {"bool", "bvec4", "bool"};
    default: return {"uint", "uvec4", "bits"};
  }
}

class ShaderWriter {
 public:
  void line(std::string_view text) { source_.append(text).push_back('\n'); }

  void define(std::string_view name, std::string_view text) {
    line(fmt::format("#define {} {}", name, text));
  }

  /// Writes a file, and in their places those that it includes, each at most once.
  void include(std::string_view name) {
    if (!included_.emplace(name).second) return;
    constexpr std::string_view directive = "#include \"";
    for (std::string_view rest = glsl_file(name); !rest.empty();) {
      const std::string_view text = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
      if (text.starts_with(directive)) {
        include(text.substr(directive.size(), text.rfind('"') - directive.size()));
      } else {
        line(text);
      }
    }
  }

  /// Writes a file once more, with its placeholders filled in for one texture.
  void instantiate(std::string_view file, std::string_view name, Lane lane) {
    const LaneNames names = names_of(lane);
    const std::array<std::array<std::string_view, 2>, 4> placeholders{{{"$name", name},
                                                                       {"$scalar", names.scalar},
                                                                       {"$vector", names.vector},
                                                                       {"$codec", names.codec}}};
    std::string text(glsl_file(file));
    for (const auto& [placeholder, value] : placeholders) {
      for (std::size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos;) {
        text.replace(at, placeholder.size(), value);
      }
    }
    line(text);
  }

  const std::string& source() const { return source_; }

 private:
  std::string source_;
  std::set<std::string, std::less<>> included_;
};

}  // namespace

std::string shader_source(const ShaderSpec& spec) {
  ShaderWriter shader;
  shader.line(spec.compute ? "#version 310 es" : "#version 300 es");
  for (const auto& [name, text] : spec.defines) shader.define(name, text);
  if (spec.compute) {
    shader.define("TARGET_FORMAT", spec.half_target ? "rgba16ui" : "rgba32ui");
    shader.define("WORK_GROUP_SIDE", std::to_string(work_group_side));
  }
  shader.include("compiler/prelude.glsl");
  shader.instantiate("compiler/output.glsl", "out", spec.output);
  for (const auto& [name, lane] : spec.inputs)
    shader.instantiate("compiler/input.glsl", name, lane);
  shader.include("kernels/" + spec.kernel + ".glsl");
  shader.include(spec.compute ? "compiler/compute_main.glsl" : "compiler/fragment_main.glsl");
  return shader.source();
}

std::string vertex_shader_source() { return std::string(glsl_file("compiler/vertex.glsl")); }

}  // namespace lockstep::gl
