#include "engine_gl/compiler/shader_compiler.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "common/base/text.h"

namespace lockstep::gl {
namespace {

struct GlslFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto glsl_files = std::to_array<GlslFile>({
#include "glsl_files.inc"
});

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

struct UniformDeclaration {
  std::string_view type;
  std::string_view name;
};

/// If the line declares one uniform, and nothing else. Its type has any qualifiers.
std::optional<UniformDeclaration> uniform_in(std::string_view line) {
  constexpr std::string_view keyword = "uniform ";
  if (!line.starts_with(keyword) || std::ranges::count(line.substr(0, line.find("//")), ';') != 1)
    return std::nullopt;
  const std::string_view words = line.substr(keyword.size(), line.find(';') - keyword.size());
  const std::size_t space = words.rfind(' ');
  if (space == std::string_view::npos) return std::nullopt;
  return UniformDeclaration{words.substr(0, space), words.substr(space + 1)};
}

/// `uniform ivec2 size;` as `const ivec2 size = ivec2(3, 4);`, if it is among `baked`. Floats stay
/// uniforms, since a compiler folds Inf * 0.0 to 0; so do uints, which hold bits, and u_zero.
std::optional<std::string> as_constant(const UniformDeclaration& declared,
                                       const std::vector<Uniform>& baked) {
  const auto [type, name] = declared;
  const auto uniform = std::ranges::find(baked, name, &Uniform::name);
  const bool vector = type.starts_with("ivec") || type.starts_with("bvec");
  if (uniform == baked.end() || !(vector || type == "int" || type == "bool")) return std::nullopt;
  std::vector<std::string> components(vector ? type.back() - '0' : 1);
  for (std::size_t i = 0; i < components.size(); ++i)
    components[i] = std::to_string(uniform->bits.at(i));
  return fmt::format("const {0} {1} = {0}({2});", type, name, join(components));
}

/// The uniform, and a variable that takes its place in all that follows.
std::string with_copy(const UniformDeclaration& declared) {
  return fmt::format(
      "uniform {0} {1};\n{0} copy_of_{1};\nvoid copy_{1}() {{ copy_of_{1} = {1}; }}\n"
      "#define {1} copy_of_{1}",
      declared.type, declared.name);
}

/// `MACRO(0, 0) MACRO(0, 1)` and so on. Drivers do not reliably unroll loops with large bodies, and
/// an array that is indexed by a variable leaves its registers.
std::string unrolled(int rows, int columns) {
  std::string calls;
  for (int i = 0; i < rows * columns; ++i)
    calls += fmt::format(" MACRO({}, {})", i / columns, i % columns);
  return calls;
}

const char* image_format(bool half) { return half ? "rgba16ui" : "rgba32ui"; }

/// Declares an input, and NAME_fetch. Image unit 0 is the target's.
std::string declaration_of(const ShaderInput& input, std::size_t number) {
  if (!input.half_image) {
    return fmt::format(
        "uniform usampler2D {0}_texture;\n#define {0}_fetch(at) {1}({0}_texture, at, 0)",
        input.name, input.is_sampled ? "sample_texel" : "texelFetch");
  }
  return fmt::format(
      "layout({1}, binding = {2}) readonly uniform highp uimage2D {0}_image;\n"
      "#define {0}_fetch(at) imageLoad({0}_image, at)",
      input.name, image_format(*input.half_image), number + 1);
}

const char* version_of(const ShaderSpec& spec) {
  return spec.compute || spec.loads_images() ? "#version 310 es" : "#version 300 es";
}

class ShaderWriter {
 public:
  explicit ShaderWriter(const ShaderSpec& spec) : spec_(spec) {}

  void line(std::string_view text) {
    const std::optional<UniformDeclaration> uniform = uniform_in(text);
    std::string plain = (uniform ? rewritten(*uniform) : std::nullopt).value_or(std::string(text));
    // GLSL allows any character in a comment, but not every driver does.
    std::ranges::replace_if(
        plain, [](unsigned char byte) { return byte >= 0x80; }, '?');
    source_.append(plain).push_back('\n');
  }

  void define(std::string_view name, std::string_view text) {
    line(fmt::format("#define {} {}", name, text));
  }

  /// Writes a file, and in their places those that it includes, each at most once.
  void include(std::string_view name) {
    if (included_.emplace(name).second) write(glsl_file(name));
  }

  /// With a `number`, the lines count from it, whatever they include.
  void write(std::string_view rest, int number = 0) {
    constexpr std::string_view directive = "#include \"";
    for (bool renumber = number > 0; !rest.empty(); number += number > 0 ? 1 : 0) {
      const std::string_view text = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
      if (std::exchange(renumber, false)) line(fmt::format("#line {}", number));
      const std::string_view bare =
          text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
      if (bare.starts_with(directive)) {
        if (number > 0) line("#line 1");
        include(bare.substr(directive.size(), bare.rfind('"') - directive.size()));
        renumber = number > 0;
      } else {
        line(text);
      }
    }
    if (number > 0) line("#line 1");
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
    write(text);
  }

  /// Defines `copy_uniforms`, for those so far. Later ones get no copies.
  void end_copies() {
    is_copying_ = false;
    line("void copy_uniforms() {");
    // The preprocessor may have left a declaration out.
    for (const std::string& name : copied_)
      line(fmt::format("#ifdef {0}\n  copy_{0}();\n#endif", name));
    line("}");
  }

  const std::string& source() const { return source_; }

 private:
  std::optional<std::string> rewritten(const UniformDeclaration& uniform) {
    if (auto constant = as_constant(uniform, spec_.baked)) return constant;
    if (!is_copying_ || uniform.type.ends_with("sampler2D")) return std::nullopt;
    copied_.emplace_back(uniform.name);
    return with_copy(uniform);
  }

  const ShaderSpec& spec_;
  bool is_copying_ = spec_.copies_uniforms;
  std::vector<std::string> copied_;
  std::string source_;
  std::set<std::string, std::less<>> included_;
};

}  // namespace

std::string_view glsl_file(std::string_view name) {
  const auto* file = std::ranges::find(glsl_files, name, &GlslFile::name);
  if (file == glsl_files.end()) throw InvalidArgument("there is no GLSL file " + quote(name));
  return file->text;
}

std::string shader_source(const ShaderSpec& spec) {
  ShaderWriter shader(spec);
  shader.line(version_of(spec));
  for (const auto& [name, text] : spec.defines) shader.define(name, text);
  if (spec.compute) {
    shader.define("TARGET_FORMAT", image_format(spec.half_target));
    shader.define("WORK_GROUP_COLUMNS", std::to_string(work_group_columns));
    shader.define("WORK_GROUP_ROWS", std::to_string(spec.work_group_rows));
  }
  if (spec.may_discard) shader.define("MAY_DISCARD", "1");
  const Tile tile = spec.tile.value_or(Tile());
  shader.define("TILE_ROWS", std::to_string(tile.rows));
  shader.define("TILE_COLUMNS", std::to_string(tile.columns));
  if (spec.tile) {
    shader.define("FOR_EACH_BLOCK(MACRO)", unrolled(tile.rows, tile.columns));
    shader.define("FOR_EACH_ROW(MACRO)", unrolled(tile.rows, 1));
    shader.define("FOR_EACH_COLUMN(MACRO)", unrolled(1, tile.columns));
  }
  shader.include("compiler/prelude.glsl");
  const bool has_own_main = spec.output == Lane::colour;
  if (!has_own_main) {
    shader.instantiate("compiler/output.glsl", "out", spec.output);
    shader.include(spec.compute        ? "compiler/compute_store.glsl"
                   : tile.blocks() > 1 ? "compiler/targets_store.glsl"
                                       : "compiler/fragment_store.glsl");
  }
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    const ShaderInput& input = spec.inputs[i];
    shader.line(declaration_of(input, i));
    shader.instantiate("compiler/input.glsl", input.name, input.lane);
    if (!spec.body.empty())
      shader.instantiate("compiler/custom_input.glsl", input.name, input.lane);
  }
  if (!spec.chain.empty()) {
    shader.define("HAS_CHAIN", "1");
    shader.include("lib/functions.glsl");
    shader.write(spec.chain);
  }
  if (spec.body.empty()) {
    shader.include("kernels/" + spec.kernel + ".glsl");
  } else {
    shader.write(spec.body, first_body_line);
  }
  if (has_own_main) return shader.source();
  if (!spec.tile) shader.line("void tile(Position at) { store(at, block(at)); }");
  shader.end_copies();
  shader.include(spec.compute ? "compiler/compute_main.glsl" : "compiler/fragment_main.glsl");
  return shader.source();
}

// Whatever this leaves out costs only a collision: equality compares the whole spec.
std::size_t ShaderSpecHash::operator()(const ShaderSpec& spec) const {
  const std::hash<std::string_view> hash_text;
  std::size_t hash = hash_text(spec.kernel) + (spec.compute ? 1 : 0) + (spec.half_target ? 2 : 0);
  hash += hash_text(spec.chain);
  const Tile tile = spec.tile.value_or(Tile());
  for (const int size : {tile.rows, tile.columns, spec.work_group_rows})
    hash = hash * 31 + static_cast<std::size_t>(size);
  for (const ShaderInput& input : spec.inputs)
    hash = hash * 31 + static_cast<std::size_t>(input.lane);
  hash = hash * 31 + static_cast<std::size_t>(spec.output);
  for (const Define& define : spec.defines) hash = hash * 31 + hash_text(define.text);
  for (const Uniform& uniform : spec.baked) {
    for (const std::int32_t bits : uniform.bits) hash = hash * 31 + static_cast<std::size_t>(bits);
  }
  return hash;
}

std::string vertex_shader_source(const ShaderSpec& spec) {
  return fmt::format("{}\n{}", version_of(spec), glsl_file("compiler/vertex.glsl"));
}

}  // namespace lockstep::gl
