#pragma once

// Turns a kernel body, written in logical coordinates, into a whole shader. Nothing here calls GL.

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::gl {

/// How a kernel sees the lanes of a texture. `bits` is for kernels that only move elements.
enum class Lane : std::uint8_t { float32, float16, int32, boolean, bits };

struct ShaderInput {
  std::string name;
  Lane lane;

  bool operator==(const ShaderInput&) const = default;
};

struct Define {
  std::string name;
  std::string text;

  bool operator==(const Define&) const = default;
};

/// All that shapes a shader's source, and therefore the key of the program cache. Shapes, axes
/// and broadcast patterns are uniforms, and have no place here.
struct ShaderSpec {
  /// The body is glsl/kernels/KERNEL.glsl.
  std::string kernel;
  std::vector<Define> defines;
  std::vector<ShaderInput> inputs;
  Lane output = Lane::float32;
  bool half_target = false;
  bool compute = false;

  bool operator==(const ShaderSpec&) const = default;
};

constexpr int work_group_side = 8;

std::string shader_source(const ShaderSpec& spec);
std::string vertex_shader_source();

}  // namespace lockstep::gl
