#include "engine_gl/launch.h"

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/ops/axes.h"

namespace lockstep::gl {
namespace {

Lane lane_of(const Packed& tensor) {
  if (tensor.dtype == DType::float32) return is_half(tensor) ? Lane::float16 : Lane::float32;
  return tensor.dtype == DType::int32 ? Lane::int32 : Lane::boolean;
}

Shape outer_axes(const Shape& shape) {
  const Shape padded = shape.padded_to(Shape::max_rank);
  return std::span(padded.begin(), 4);
}

}  // namespace

Launch::Launch(Workspace& workspace, std::string_view kernel)
    : workspace_(workspace), draw_{{std::string(kernel)}} {
  constexpr std::size_t usual_uniforms = 32;
  draw_.uniforms.reserve(usual_uniforms);
  uniform("u_zero", 0).uniform("out_decoy", 0);
}

Launch& Launch::body(const std::string& text) {
  draw_.spec.body = text;
  return *this;
}

Launch& Launch::chain(std::string text) {
  draw_.spec.chain = std::move(text);
  return *this;
}

Launch& Launch::define(std::string_view name, std::string_view text) {
  draw_.spec.defines.push_back({std::string(name), std::string(text)});
  return *this;
}

Launch& Launch::choose(std::string_view name, std::span<const std::string_view> expressions,
                       std::string_view chosen) {
  std::string text;
  for (std::size_t i = 0; i + 1 < expressions.size(); ++i)
    text += fmt::format("u_choice == {} ? ({}) : ", i, expressions[i]);
  return define(name, text.append(expressions.back()))
      .uniform("u_choice", std::ranges::find(expressions, chosen) - expressions.begin());
}

Launch& Launch::tiled(Tile tile) {
  draw_.spec.tile = tile;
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
      std::ranges::find(draw_.spec.inputs, name, &ShaderInput::name) - draw_.spec.inputs.begin();
  if (unit == draw_.inputs.size()) {
    if (unit == max_inputs) throw Error("the kernel " + draw_.spec.kernel + " has too many inputs");
    draw_.spec.inputs.emplace_back();
    draw_.inputs.emplace_back();
  }
  draw_.spec.inputs[unit] = {name, lane};
  draw_.inputs[unit] = tensor;
  const Shape shape = tensor.storage ? tensor.shape : Shape();
  return uniform4(name + "_strides", broadcast_strides(outer_axes(shape), 4));
}

Launch& Launch::uniform4(std::string_view name, std::span<const std::int64_t> components) {
  return uniform(name, components[0], components[1], components[2], components[3]);
}

Draw Launch::aimed_at(const Packed& target, Lane lane, bool compute) {
  uniform4("out_outer", outer_axes(target.shape));
  Draw aimed{.spec = draw_.spec, .inputs = draw_.inputs};
  // With room for those of the layout.
  aimed.uniforms.reserve(draw_.uniforms.size() + draw_.inputs.size() + 2);
  aimed.uniforms = draw_.uniforms;
  aimed.target = target;
  aimed.spec.output = lane;
  aimed.spec.compute = compute;
  if (compute) aimed.spec.work_group_rows = workspace_.work_group_rows();
  aimed.spec.may_discard = !compute && workspace_.settings().is_llvmpipe;
  // The lines of a user's body must keep their numbers.
  aimed.spec.copies_uniforms = workspace_.settings().is_llvmpipe && draw_.spec.body.empty();
  aimed.spec.half_target = compute && is_half(target);
  return aimed;
}

void Launch::draw(const Packed& target, Lane lane, std::int64_t steps) {
  if (!target.storage) return;
  const bool is_tiled = draw_.spec.tile.value_or(Tile()).blocks() > 1;
  Draw aimed = aimed_at(target, lane, is_tiled || workspace_.settings().computes_single_blocks());
  aimed.steps = steps;
  workspace_.submit(std::move(aimed));
  workspace_.written(target);
}

Packed Launch::run(const TensorSpec& spec, Role role, std::int64_t steps) {
  Packed target = workspace_.allocate(spec, workspace_.wants_half(spec.dtype, role));
  draw(target, lane_of(target), steps);
  return target;
}

std::vector<Packed> Launch::run_to_targets(const Shape& shape, std::int64_t steps) {
  const Packing packing(shape);
  const Shape part{packing.batch, 2 * ceil_div(packing.block_rows(), target_tile.rows),
                   2 * ceil_div(packing.block_columns(), target_tile.columns)};
  std::vector<Packed> parts(target_tile.blocks());
  for (Packed& each : parts) each = workspace_.allocate({part}, false);
  Draw aimed = tiled(target_tile).aimed_at(parts[0].as(shape), Lane::float32, false);
  aimed.more_targets.assign(parts.begin() + 1, parts.end());
  aimed.steps = steps;
  workspace_.submit(std::move(aimed));
  return parts;
}

Packed Launch::move(const Shape& shape) {
  const auto source = std::ranges::find(draw_.spec.inputs, Lane::bits, &ShaderInput::lane);
  const Packed& like = draw_.inputs.at(source - draw_.spec.inputs.begin());
  Packed target = workspace_.allocate({shape, like.dtype}, is_half(like));
  write_bits(target);
  return target;
}

void Launch::write(const Packed& target) { draw(target, lane_of(target), 1); }

void Launch::paint(GLuint texture, const Region& region) {
  draw_.spec.output = Lane::colour;
  workspace_.paint(draw_, texture, region);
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
  Draw aimed = aimed_at(target, Lane::bits, false);
  aimed.lanes = lanes;
  workspace_.submit(std::move(aimed));
}

}  // namespace lockstep::gl
