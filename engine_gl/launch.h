#pragma once

#include <bit>

#include "engine_gl/workspace.h"

namespace lockstep::gl {

/// One run of a kernel body: name its inputs and uniforms, then say what it makes.
///
///   Launch(workspace, "epilogue").input("x", x).uniform("u_alpha", alpha).run(x.spec(), role);
class Launch {
 public:
  using LoopSizes = std::array<std::int64_t, 3>;

  /// The body is glsl/kernels/KERNEL.glsl. Most define `block(Position at)`, for one 2x2 block,
  /// with helpers from glsl/lib/. Padding lanes hold anything, so a body must leave them out by
  /// selection, and never by multiplying. It must not fetch out of range, which GLSL ES leaves
  /// undefined.
  Launch(Workspace& workspace, std::string_view kernel);

  const Workspace& workspace() const { return workspace_; }

  /// A user's GLSL, in the place of that file.
  Launch& body(const std::string& text);
  /// GLSL that defines `chain`.
  Launch& chain(std::string text);
  /// A macro for the body. Each distinct text is a program of its own.
  Launch& define(std::string_view name, std::string_view text);
  /// A macro that is one of several expressions. They all share a program until it is baked.
  Launch& choose(std::string_view name, std::span<const std::string_view> expressions,
                 std::string_view chosen);

  /// For a body that defines `tile`. With several blocks, `run` makes it a compute shader.
  Launch& tiled(Tile tile);

  /// The body reads it through NAME_texel, NAME_at, NAME_flat and NAME_broadcast.
  Launch& input(const std::string& name, const Packed& tensor);
  /// An input that may be left out, in which case the body must not use what it reads.
  Launch& input(const std::string& name, const std::optional<Packed>& tensor);
  /// An input of any dtype, which the body sees as `uint`. `move` makes more of the same.
  Launch& moved_input(const std::string& name, const Packed& tensor);

  /// One value for each component: integers and bools as they are, a `float` by its bits.
  template <class... Components>
  Launch& uniform(std::string_view name, Components... components) {
    draw_.set(name, {bits_of(components)...});
    return *this;
  }
  /// The first four axes of a shape seen at rank 6, or the last four of a shape of rank 4.
  Launch& uniform4(std::string_view name, std::span<const std::int64_t> components);

  /// `steps` is the length of the body's loop, for the work budget.
  Packed run(const TensorSpec& spec, Role role, std::int64_t steps = 1);
  /// For `target_tile` in a fragment shader: for each block of a tile, that of every tile.
  std::vector<Packed> run_to_targets(const Shape& shape, std::int64_t steps);
  /// For a body that only moves elements: the result is stored as its moved inputs are.
  Packed move(const Shape& shape);
  /// For a body that uses lib/fold.glsl: as many passes as the loop budget demands.
  Packed fold(const TensorSpec& spec, Role role, const LoopSizes& loop_sizes);
  /// The same for a sum. Its passes are added as a tree, so that their roundings do not pile up.
  Packed fold_in_tree(const TensorSpec& spec, Role role, const LoopSizes& loop_sizes,
                      const std::function<Packed(const Packed&, const Packed&)>& add);
  /// Into a tensor that is allocated already.
  void write(const Packed& target);
  /// For a body with a `main` of its own, which writes colours to any texture.
  void paint(GLuint texture, const Region& region);
  /// For a body that returns `uvec4`.
  void write_bits(const Packed& target);
  /// The same for some lanes only, and so always as a fragment shader.
  void overwrite_lanes(const Packed& target, const GlDevice::Lanes& lanes);

 private:
  /// Gives the number of steps.
  std::int64_t begin_loops(const LoopSizes& loop_sizes);
  /// `carry` has no storage for a pass that starts afresh.
  Packed run_pass(const TensorSpec& spec, Role role, std::int64_t first, std::int64_t steps,
                  const Packed& carry);
  static std::int32_t bits_of(float value) { return std::bit_cast<std::int32_t>(value); }
  static std::int32_t bits_of(std::integral auto value) { return static_cast<std::int32_t>(value); }

  Launch& bind(const std::string& name, const Packed& tensor, Lane lane);
  Draw aimed_at(const Packed& target, Lane lane, bool compute);
  void draw(const Packed& target, Lane lane, std::int64_t steps);

  Workspace& workspace_;
  /// All but its target.
  Draw draw_;
};

}  // namespace lockstep::gl
