#include "engine_gl/launch.h"

#include "common/base/text.h"
#include "common/ops/axes.h"
#include "engine_gl/planning/weights.h"

namespace lockstep::gl {
namespace {

Lane lane_of(const Packed& tensor) {
  if (tensor.dtype == DType::float32) return is_half(tensor) ? Lane::float16 : Lane::float32;
  return tensor.dtype == DType::int32 ? Lane::int32 : Lane::boolean;
}

int width_shift(const Packed& tensor) {
  return tensor.storage ? std::countr_zero<unsigned>(tensor.storage->texture().spec().width) : 0;
}

Shape outer_axes(const Shape& shape) {
  const Shape padded = shape.padded_to(Shape::max_rank);
  return std::span(padded.begin(), 4);
}

}  // namespace

Launch::Launch(Workspace& workspace, std::string_view kernel)
    : workspace_(workspace), spec_{std::string(kernel)} {
  constexpr std::size_t usual_uniforms = 32;
  uniforms_.reserve(usual_uniforms);
  uniform("u_zero", 0).uniform("out_decoy", 0);
}

Launch& Launch::body(const std::string& text) {
  spec_.body = text;
  return *this;
}

Launch& Launch::define(std::string_view name, std::string_view text) {
  spec_.defines.push_back({std::string(name), std::string(text)});
  return *this;
}

Launch& Launch::tiled(Tile tile) {
  spec_.tile = tile;
  return uniform("u_tile_blocks", tile.blocks());
}

Launch& Launch::input(const std::string& name, const Packed& tensor) {
  return bind(name, tensor, lane_of(tensor));
}

Launch& Launch::input(const std::string& name, const std::optional<Packed>& tensor) {
  if (tensor) return input(name, *tensor);
  // As if it were there, so that leaving it out needs no program of its own.
  return bind(name, {},
              workspace_.wants_half(DType::float32, Role::result) ? Lane::float16 : Lane::float32);
}

Launch& Launch::moved_input(const std::string& name, const Packed& tensor) {
  return bind(name, tensor, Lane::bits);
}

Launch& Launch::bind(const std::string& name, const Packed& tensor, Lane lane) {
  const std::size_t unit =
      std::ranges::find(spec_.inputs, name, &ShaderInput::name) - spec_.inputs.begin();
  if (unit == inputs_.size()) {
    if (unit == max_inputs) throw Error("the kernel " + spec_.kernel + " has too many inputs");
    spec_.inputs.emplace_back();
    inputs_.emplace_back();
  }
  spec_.inputs[unit] = {name, lane};
  inputs_[unit] = tensor;

  // What has no elements is read as the device's one-texel placeholder.
  const Shape shape = tensor.storage ? tensor.shape : Shape();
  const Packing packing(shape);
  uniform(name + "_layout", packing.rows, packing.columns, width_shift(tensor));
  return uniform4(name + "_strides", broadcast_strides(outer_axes(shape), 4));
}

Launch& Launch::uniform4(std::string_view name, std::span<const std::int64_t> components) {
  return uniform(name, components[0], components[1], components[2], components[3]);
}

Launch& Launch::set_uniform(std::string_view name, const std::array<std::int32_t, 4>& bits) {
  const auto known = std::ranges::find(uniforms_, name, &Uniform::name);
  if (known == uniforms_.end()) {
    uniforms_.push_back({std::string(name), bits});
  } else {
    known->bits = bits;
  }
  return *this;
}

Grid Launch::describe_target(const Packed& target, Lane lane, bool compute) {
  spec_.output = lane;
  spec_.compute = compute;
  spec_.half_target = compute && is_half(target);
  const Packing packing(target.shape);
  const Grid grid = plan_grid(packing, spec_.tile.value_or(Tile()),
                              target.storage->texture().spec().width, compute);
  uniform("out_layout", packing.rows, packing.columns, width_shift(target));
  uniform4("out_outer", outer_axes(target.shape));
  uniform("out_grid", std::countr_zero<unsigned>(grid.width), grid.invocations - 1);
  return grid;
}

const Program& Launch::use() {
  GlDevice& device = workspace_.device();
  const Program& program = device.programs().get(spec_);
  program.use(uniforms_);
  const auto textures = collect<const Texture*>(inputs_, [](const Packed& tensor) {
    return tensor.storage ? &tensor.storage->texture() : nullptr;
  });
  device.bind_inputs(textures, spec_.loads_images());
  return program;
}

void Launch::specialise(std::int64_t work) {
  spec_.baked.clear();
  for (ShaderInput& input : spec_.inputs) input.half_image.reset();
  const Settings& settings = workspace_.settings();
  if (work < settings.bake_work) return;

  ShaderSpec special = spec_;
  special.baked = uniforms_;
  if (workspace_.is_worth_baking(special)) {
    workspace_.paths().took("draw.baked");
    spec_ = std::move(special);
  } else if (!spec_.compute || !spec_.tile || work / 64 < settings.bake_work) {
    return;  // Images take another program, which only a long draw of tiles repays at once.
  }
  for (std::size_t i = 0; settings.loads_images && i < inputs_.size(); ++i)
    spec_.inputs[i].half_image = is_half(inputs_[i]);
}

void Launch::draw(const Packed& target, Lane lane, std::int64_t steps) {
  if (!target.storage) return;
  const Settings& settings = workspace_.settings();
  const int blocks = spec_.tile.value_or(Tile()).blocks();
  const Grid grid = describe_target(target, lane, blocks > 1 || settings.computes_single_blocks());
  const Texture& texture = target.storage->texture();
  const std::int64_t work = weight_of(spec_).work(steps);
  const std::vector<Region> regions =
      plan_regions(grid.invocations, grid.width, settings.work_budget / work);

  specialise(grid.invocations * std::max<std::int64_t>(steps, 1) * blocks);
  const Program& program = use();
  workspace_.paths().took(program.is_compute() ? Path("draw.compute") : Path("draw.fragment"));
  if (regions.size() > 1) workspace_.paths().took("draw.split");
  for (const Region& region : regions) {
    workspace_.reserve_work(region.texels() * work);
    workspace_.device().run(program, texture, region);
  }
  workspace_.written(target);
}

Packed Launch::run(const TensorSpec& spec, Role role, std::int64_t steps) {
  Packed target = workspace_.allocate(spec, workspace_.wants_half(spec.dtype, role));
  draw(target, lane_of(target), steps);
  return target;
}

Packed Launch::move(const Shape& shape) {
  const auto source = std::ranges::find(spec_.inputs, Lane::bits, &ShaderInput::lane);
  const Packed& like = inputs_.at(source - spec_.inputs.begin());
  Packed target = workspace_.allocate({shape, like.dtype}, is_half(like));
  write_bits(target);
  return target;
}

void Launch::write(const Packed& target) { draw(target, lane_of(target), 1); }

void Launch::paint(GLuint texture, const Region& region) {
  spec_.output = Lane::colour;
  use();
  workspace_.reserve_work(region.texels() * weight_of(spec_).work(1));
  workspace_.device().draw(texture, region);
}

void Launch::write_bits(const Packed& target) { draw(target, Lane::bits, 1); }

std::int64_t Launch::begin_loops(const LoopSizes& loop_sizes) {
  const auto [outer, middle, inner] = loop_sizes;
  const std::int64_t steps = Shape{outer, middle, inner}.elements();
  if (steps > INT32_MAX) {
    throw LimitError(fmt::format("each element needs {} steps, but a kernel can count only {}",
                                 steps, INT32_MAX));
  }
  if (steps > workspace_.settings().loop_budget) workspace_.paths().took("loop.passes");
  uniform("u_loop_sizes", outer, middle, inner);
  return steps;
}

Packed Launch::run_pass(const TensorSpec& spec, Role role, std::int64_t first, std::int64_t steps,
                        const Packed& carry) {
  const std::int64_t end = std::min(first + workspace_.settings().loop_budget, steps);
  input("carry", carry)
      .uniform("u_pass", first, end)
      .uniform("u_resumes", carry.storage != nullptr);
  return run(spec, end == steps ? role : Role::temporary, end - first);
}

Packed Launch::fold(const TensorSpec& spec, Role role, const LoopSizes& loop_sizes) {
  const std::int64_t steps = begin_loops(loop_sizes);
  Packed carry{{}, spec.dtype};
  for (std::int64_t first = 0; first == 0 || first < steps;
       first += workspace_.settings().loop_budget)
    carry = run_pass(spec, role, first, steps, carry);
  return carry;
}

Packed Launch::fold_in_tree(const TensorSpec& spec, Role role, const LoopSizes& loop_sizes,
                            const std::function<Packed(const Packed&, const Packed&)>& add) {
  const std::int64_t steps = begin_loops(loop_sizes);
  const std::int64_t budget = workspace_.settings().loop_budget;
  const Packed nothing{{}, spec.dtype};
  // As in a binary counter, each is the sum of more passes than all that follow it.
  std::vector<Packed> totals;
  const auto merge = [&] {
    totals.end()[-2] = add(totals.end()[-2], totals.back());
    totals.pop_back();
  };
  std::int64_t first = 0;
  for (; first + budget < steps; first += budget) {
    totals.push_back(run_pass(spec, role, first, steps, nothing));
    for (std::int64_t count = first / budget; count % 2 == 1; count /= 2) merge();
  }
  while (totals.size() > 1) merge();
  return run_pass(spec, role, first, steps, totals.empty() ? nothing : totals[0]);
}

void Launch::overwrite_lanes(const Packed& target, const GlDevice::Lanes& lanes) {
  const Grid grid = describe_target(target, Lane::bits, false);
  const Region all = plan_regions(grid.invocations, grid.width, INT64_MAX).front();
  workspace_.device().run(use(), target.storage->texture(), all, lanes);
}

}  // namespace lockstep::gl
