#include "engine_gl/draw.h"

#include <bit>

#include "engine_gl/planning/weights.h"

namespace lockstep::gl {
namespace {

std::array<std::int32_t, 4> layout_of(const Packed& tensor) {
  // What has no elements is read as the first texel of the device's placeholder.
  if (!tensor.storage) return {1, 1, 0};
  const Packing packing(tensor.shape);
  return {static_cast<std::int32_t>(packing.rows), static_cast<std::int32_t>(packing.columns),
          std::countr_zero<unsigned>(tensor.storage->texture().spec().width)};
}

}  // namespace

Draw& Draw::set(std::string_view name, const std::array<std::int32_t, 4>& bits) {
  const auto known = std::ranges::find(uniforms, name, &Uniform::name);
  if (known == uniforms.end()) {
    uniforms.push_back({std::string(name), bits});
  } else {
    known->bits = bits;
  }
  return *this;
}

void Draw::lay_out(std::int64_t work_budget) {
  if (filling) return;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    set(spec.inputs[i].name + "_layout", layout_of(inputs[i]));
  work = weight_of(spec).work(steps);
  if (!target.storage) return;
  const Grid grid = plan_grid(Packing(target.shape), spec, target.storage->texture().spec().width);
  invocations = grid.invocations;
  set("out_layout", layout_of(target));
  set("out_grid",
      {std::countr_zero<unsigned>(grid.width), static_cast<std::int32_t>(invocations - 1)});
  regions = plan_regions(invocations, grid.width,
                         lanes == GlDevice::all_lanes ? work_budget / work : INT64_MAX);
}

}  // namespace lockstep::gl
