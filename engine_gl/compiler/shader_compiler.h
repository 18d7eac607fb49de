#pragma once

// Turns a kernel body, written in logical coordinates, into a whole shader. Nothing here calls GL.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::gl {

/// How a kernel sees the lanes of a texture. `bits` is for kernels that only move elements, and
/// `colour` for one that writes an application's texture, with a `main` of its own.
enum class Lane : std::uint8_t { float32, float16, int32, boolean, bits, colour };

struct ShaderInput {
  std::string name;
  Lane lane;
  /// Set if it is read as an image, which takes ES 3.1: whether the texture holds halves.
  std::optional<bool> half_image;
  /// Else whether it is sampled at the centres of its texels, rather than fetched.
  bool is_sampled = false;

  bool operator==(const ShaderInput&) const = default;
};

struct Define {
  std::string name;
  std::string text;

  bool operator==(const Define&) const = default;
};

/// A value for a uniform, as bits. The shader's declaration gives its type.
struct Uniform {
  std::string name;
  std::array<std::int32_t, 4> bits;

  bool operator==(const Uniform&) const = default;
};

/// The blocks that one invocation computes.
struct Tile {
  int rows = 1;
  int columns = 1;

  constexpr int blocks() const { return rows * columns; }
  bool operator==(const Tile&) const = default;
};

/// A block for each of the render targets that ES 3.0 promises.
constexpr Tile target_tile{2, 2};

constexpr int work_group_columns = 8;

/// All that shapes a shader's source, and therefore the key of the program cache. Shapes, axes
/// and broadcast patterns are uniforms, unless they are baked.
struct ShaderSpec {
  /// The body is glsl/kernels/KERNEL.glsl.
  std::string kernel;
  std::vector<Define> defines;
  std::vector<ShaderInput> inputs;
  Lane output = Lane::float32;
  bool half_target = false;
  bool compute = false;
  int work_group_rows = 8;
  /// Adds a `discard` that no fragment reaches. llvmpipe then compiles the fragment shader once,
  /// and not also for squares that it covers whole.
  bool may_discard = false;
  /// Has `main` first copy the uniforms to variables. Within a branch or a loop, llvmpipe reads a
  /// uniform lane by lane, each time that it is used.
  bool copies_uniforms = false;
  /// Set for a body that defines `tile`, and not `block`. A fragment shader has one, or else
  /// `target_tile`.
  std::optional<Tile> tile;
  /// Those of these that are integers or bools become constants.
  std::vector<Uniform> baked;
  /// A user's GLSL, in the place of the kernel's file.
  std::string body;
  /// GLSL that defines `chain`, for the body to call.
  std::string chain;

  bool loads_images() const { return !inputs.empty() && inputs.front().half_image.has_value(); }
  bool operator==(const ShaderSpec&) const = default;
};

struct ShaderSpecHash {
  std::size_t operator()(const ShaderSpec& spec) const;
};

/// The driver counts the lines of a user's GLSL from here, where no other line can be. Some drivers
/// allow no more than 16 bits.
constexpr int first_body_line = 20'001;

/// The text of a file under glsl/.
std::string_view glsl_file(std::string_view name);

std::string shader_source(const ShaderSpec& spec);
std::string vertex_shader_source(const ShaderSpec& spec);

}  // namespace lockstep::gl
