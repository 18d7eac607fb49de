#pragma once

#include "common/engine/kernel_table.h"
#include "engine_gl/device/device.h"
#include "engine_gl/memory/texture_pool.h"

namespace lockstep::gl {

/// A tensor in a texture. There is no other form.
using Packed = View<Backing>;

inline bool is_half(const Packed& tensor) { return tensor.storage && tensor.storage->is_half; }

/// Says that a matrix has the very blocks of another tensor, from some place on.
struct Cut {
  Packed whole;
  /// A batch, an even row and an even column.
  std::array<std::int64_t, 3> origin;
  Shape part;
};

/// One run of a shader, as a kernel asks for it. Its tensors need no textures yet.
struct Draw {
  Draw& set(std::string_view name, const std::array<std::int32_t, 4>& bits);
  /// Once they have textures: sets the uniforms that tell where tensors lie, and the regions.
  void lay_out(std::int64_t work_budget);
  bool reads_halves(std::size_t input) const {
    return is_half(inputs[input]) || spec.inputs[input].lane == Lane::float16;
  }
  /// In loop steps, for all its blocks.
  std::int64_t size() const {
    return invocations * std::max<std::int64_t>(steps, 1) * spec.tile.value_or(Tile()).blocks();
  }

  ShaderSpec spec;
  std::vector<Uniform> uniforms;
  /// In the order of `spec.inputs`. Held, so that none can return to the pool and be the target.
  std::vector<Packed> inputs;
  /// A body with a `main` of its own has none.
  Packed target;
  /// For `target_tile`: the others, beside the target's own storage, which is the first.
  std::vector<Packed> more_targets;
  /// The length of the body's loop.
  std::int64_t steps = 1;
  GlDevice::Lanes lanes = GlDevice::all_lanes;
  /// If set, it runs no shader, and only fills the target's texture with this.
  std::optional<Texel> filling;

  // From `lay_out`.
  std::vector<Region> regions;
  std::int64_t invocations = 0;
  /// Of one invocation, in the units of `work_budget`.
  std::int64_t work = 0;
};

}  // namespace lockstep::gl
