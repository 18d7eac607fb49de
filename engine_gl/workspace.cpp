#include "engine_gl/workspace.h"

#include "common/base/at_exit.h"
#include "common/base/text.h"
#include "engine_gl/launch.h"
#include "engine_gl/tape.h"

namespace lockstep::gl {
namespace {

std::size_t texels_to_move(const Packed& tensor) {
  return tensor.storage->texture().spec().whole_rows(Packing(tensor.shape).texels());
}

const Texture* texture_of(const Packed& tensor) {
  return tensor.storage ? &tensor.storage->texture() : nullptr;
}

/// Calls `move(texels, first)` for each band of whole rows, so that a large tensor needs no second
/// copy on the host. The texels start as zeros.
void for_each_band(const Packed& tensor, auto move) {
  constexpr std::size_t band_texels = 1 << 18;
  const std::size_t all = texels_to_move(tensor);
  std::vector<Texel> band;
  for (std::size_t first = 0; first < all; first += band_texels) {
    band.assign(std::min(band_texels, all - first), {});
    move(std::span(band), static_cast<std::int64_t>(first));
  }
}

class BufferedRead final : public Transfer {
 public:
  BufferedRead(GlDevice& device, const Packed& tensor)
      : device_(device),
        spec_(tensor.spec()),
        half_(is_half(tensor)),
        texels_(texels_to_move(tensor)),
        pending_(device.start_read(tensor.storage->texture(), texels_)) {}

  bool is_done() override {
    const Context::Visit visit(device_.context());
    return pending_.fence.is_passed();
  }

  HostTensor finish() override {
    const Context::Visit visit(device_.context());
    std::vector<Texel> texels(texels_);
    device_.finish_read(pending_, texels);
    HostTensor values(spec_);
    unpack(texels, half_, values);
    return values;
  }

 private:
  GlDevice& device_;
  TensorSpec spec_;
  bool half_;
  std::size_t texels_;
  GlDevice::PendingRead pending_;
};

}  // namespace

Workspace::Workspace(std::shared_ptr<GlDevice> device, const GlOptions& options)
    : device_(std::move(device)),
      settings_(options, device_->info()),
      pool_(device_->context(), settings_.pool_bytes) {}

MemoryStats Workspace::memory() const {
  MemoryStats stats = pool_.stats();
  stats.driver_objects = device_->context().small_objects;
  return stats;
}

Tile Workspace::product_tile(ProductTile tile) {
  paths_.took(path_of(tile));
  return blocks_of(tile);
}

Tile Workspace::line_tile(LineTile tile) {
  paths_.took(path_of(tile));
  return blocks_of(tile);
}

int Workspace::work_group_rows() {
  paths_.took(path_of(settings_.drawing.work_group));
  return 1 << static_cast<int>(settings_.drawing.work_group);
}

void Workspace::check_fits(const TensorSpec& spec) const {
  if (!settings_.fits(spec.shape)) {
    throw LimitError(fmt::format("{} needs {} texels, but the largest texture has {} ({} by {})",
                                 to_string(spec), Packing(spec.shape).texels(),
                                 settings_.max_texels(), settings_.max_texture_size,
                                 settings_.max_texture_size));
  }
}

Packed Workspace::allocate_as_is(const TensorSpec& spec, bool half) {
  Packed tensor{spec.shape, spec.dtype};
  const std::int64_t texels = Packing(spec.shape).texels();
  if (texels == 0) return tensor;
  check_fits(spec);
  tensor.storage = tape_ != nullptr ? tape_->allocate(texels, half) : texture_for(texels, half);
  return tensor;
}

Packed Workspace::allocate(const TensorSpec& spec, bool half) {
  Packed tensor = allocate_as_is(spec, half);
  if (settings_.poison) poison(tensor);
  return tensor;
}

void Workspace::poison(const Packed& tensor) {
  if (tensor.storage)
    submit({.target = tensor, .filling = next_poison(tensor.dtype, is_half(tensor))});
}

std::shared_ptr<Backing> Workspace::texture_for(std::int64_t texels, bool half) {
  return pool_.acquire(TextureSpec::holding(texels, settings_.max_texture_size, half));
}

Packed Workspace::upload(const HostTensor& values, Role role) {
  return upload_as(values, wants_half(values.dtype(), role));
}

Packed Workspace::store(const HostTensor& values, Role role) {
  if (tape_ == nullptr || values.elements() == 0) return upload(values, role);
  check_fits(values.spec());
  return Constant::make(values.spec(), wants_half(values.dtype(), role),
                        [&values] { return Graph::Listed(Graph::Listed(), &values); });
}

Constant* Workspace::packable(const Packed& x) const {
  return tape_ != nullptr && tape_->options.pack_weights ? Constant::behind(x) : nullptr;
}

Packed Workspace::as_weights(const Packed& x) {
  Constant* constant = Constant::behind(x);
  if (constant == nullptr || constant->is_half) return x;
  const bool may_round = tape_->options.half_weights;
  if (!may_round && settings_.weight_storage == Precision::f32) return x;
  Packed weights = constant->in_halves(x, may_round);
  if (is_half(weights)) paths_.took("weights.halves");
  return weights;
}

Packed Workspace::upload_as(const HostTensor& values, bool half) {
  // What is uploaded for a compiled graph is a constant, and is written only now.
  const AtExit resume([this, tape = std::exchange(tape_, nullptr)] { tape_ = tape; });
  Packed tensor = allocate_as_is(values.spec(), half);

  if (!tensor.storage) return tensor;
  if (settings_.poison) poison(tensor);
  // zink 25 writes at once to a texture that it takes for idle, though draws that are still queued
  // for its own thread may use it.
  if (settings_.reorders_transfers) device_->wait();
  for_each_band(tensor, [&](std::span<Texel> texels, std::int64_t first) {
    pack(values, is_half(tensor), texels, first);
    device_->write(tensor.storage->texture(), texels, first);
  });
  written(tensor);
  return tensor;
}

HostTensor Workspace::download(const Packed& tensor) {
  HostTensor values(tensor.spec());
  if (!tensor.storage) return values;
  for_each_band(tensor, [&](std::span<Texel> texels, std::int64_t first) {
    device_->read(tensor.storage->texture(), texels, first);
    unpack(texels, is_half(tensor), values, first);
  });
  return values;
}

std::unique_ptr<Transfer> Workspace::start_download(const Packed& tensor) {
  return std::make_unique<BufferedRead>(*device_, tensor);
}

// A pass of its own, so that the kernels under test are the ones that ship.
void Workspace::written(const Packed& tensor) {
  if (!settings_.poison) return;
  const Packing packing(tensor.shape);
  for (const bool spare_row : {false, true}) {
    if ((spare_row ? packing.rows : packing.columns) % 2 == 0) continue;
    const Texel poison = next_poison(tensor.dtype, is_half(tensor));
    Launch(*this, "poison")
        .uniform("u_spare_row", spare_row)
        .uniform("u_poison", poison[0], poison[1], poison[2], poison[3])
        .overwrite_lanes(tensor, {false, !spare_row, spare_row, true});
  }
}

Texel Workspace::next_poison(DType dtype, bool half) {
  // No one bool is hostile to both `any` and `all`.
  if (dtype == DType::boolean) {
    const std::uint32_t flag = ++poisonings_ % 3 == 0 ? 0 : 1;
    return {flag, flag, flag, flag};
  }
  // NaNs and an infinity; as integers, they are huge and of both signs.
  return half ? Texel{0x7e00, 0xfe00, 0x7e00, 0x7c00}
              : Texel{0x7fc00000, 0x7fc00001, 0xffc00001, 0x7f800000};
}

void Workspace::record(Tape* tape, const std::function<void()>& kernels) {
  tape_ = tape;
  const AtExit stop([this] { tape_ = nullptr; });
  kernels();
}

void Workspace::note_cut(const Packed& part, Cut cut) {
  if (tape_ != nullptr) tape_->cuts.emplace(part.storage.get(), std::move(cut));
}

const Cut* Workspace::cut_behind(const Packed& part) const {
  if (tape_ == nullptr) return nullptr;
  const auto found = tape_->cuts.find(part.storage.get());
  // A view may have lined its blocks up anew.
  return found != tape_->cuts.end() && Packing(found->second.part) == Packing(part.shape)
             ? &found->second
             : nullptr;
}

void Workspace::submit(Draw draw, Recurs recurs) {
  if (tape_ != nullptr) return tape_->add(std::move(draw));
  if (draw.filling) return issue(draw, nullptr, {});
  draw.lay_out(settings_.work_budget);
  if (recurs == Recurs::perhaps) specialise(draw);
  const std::shared_ptr<const Program> program = program_for(draw);
  issue(draw, program.get(), program->values_of(draw.uniforms));
}

void Workspace::specialise(Draw& draw) {
  if (draw.size() < settings_.bake_work || draw.lanes != GlDevice::all_lanes) return;
  // An engine whose shapes seldom repeat starts afresh, before they could swamp the program cache.
  if (seen_.size() > ProgramCache::default_capacity / 2) seen_.clear();
  ShaderSpec special = draw.spec;
  special.baked = draw.uniforms;
  // Baking costs a compile, so the shapes must have come up in an earlier call.
  const std::int64_t first_call =
      seen_.try_emplace(ShaderSpecHash()(special), calls_).first->second;
  if (first_call < calls_ || settings_.bake_work == 0) return bake(draw, std::move(special.baked));
  // Images take another program, which only a long draw of tiles repays at once.
  if (draw.spec.compute && draw.spec.tile && draw.size() / 64 >= settings_.bake_work)
    avoid_fetches(draw);
}

void Workspace::bake(Draw& draw, std::vector<Uniform> constants) {
  paths_.took("draw.baked");
  draw.spec.baked = std::move(constants);
  draw.spec.may_discard = false;
  avoid_fetches(draw);
}

// llvmpipe calls a function for each texelFetch, and saves every live register around it. An
// imageLoad is inlined, which doubles the speed of most kernels. For textureLod the function is
// half as long, since all lanes share a level.
void Workspace::avoid_fetches(Draw& draw) const {
  for (std::size_t i = 0; settings_.is_llvmpipe && i < draw.inputs.size(); ++i) {
    if (settings_.device.has_compute) {
      draw.spec.inputs[i].half_image = draw.reads_halves(i);
    } else {
      draw.spec.inputs[i].is_sampled = true;
    }
  }
}

std::shared_ptr<const Program> Workspace::program_for(const Draw& draw) {
  if (draw.lanes == GlDevice::all_lanes)
    paths_.took(draw.spec.compute ? Path("draw.compute") : Path("draw.fragment"));
  if (!draw.more_targets.empty()) paths_.took("draw.targets");
  if (draw.regions.size() > 1) paths_.took("draw.split");
  return device_->programs().get(draw.spec);
}

void Workspace::use(const Draw& draw, const Program& program, const Program::Values& values) {
  program.use(values);
  std::array<const Texture*, max_inputs> textures{};
  for (std::size_t i = 0; i < draw.inputs.size(); ++i) {
    const Texture* own = texture_of(draw.inputs[i]);
    textures[i] = own != nullptr ? own : &device_->placeholder(draw.reads_halves(i));
  }
  device_->bind_inputs(std::span(textures).first(draw.inputs.size()), draw.spec.loads_images());
}

void Workspace::issue(const Draw& draw, const Program* program, const Program::Values& values) {
  const Texture& target = draw.target.storage->texture();
  if (draw.filling) {
    device_->fill(target, *draw.filling);
    // zink 25 puts a clear off, and may then carry it out after a dispatch to the same texture.
    if (settings_.reorders_transfers) device_->flush();
    return;
  }
  use(draw, *program, values);
  const auto run_regions = [&] {
    for (const Region& region : draw.regions) {
      reserve_work(region.texels() * draw.work);
      device_->run(*program, target, region, draw.lanes);
    }
  };
  if (draw.more_targets.empty()) return run_regions();
  std::array<const Texture*, target_tile.blocks() - 1> others{};
  std::ranges::transform(draw.more_targets, others.begin(), texture_of);
  device_->with_more_targets(others, std::ref(run_regions));
}

void Workspace::paint(Draw draw, GLuint texture, const Region& region) {
  draw.lay_out(settings_.work_budget);
  const std::shared_ptr<const Program> program = device_->programs().get(draw.spec);
  use(draw, *program, program->values_of(draw.uniforms));
  reserve_work(region.texels() * draw.work);
  device_->draw(texture, region);
}

void Workspace::reserve_work(std::int64_t work) {
  if (submitted_work_ > 0 && submitted_work_ + work > settings_.work_budget) {
    device_->flush();
    submitted_work_ = 0;
  }
  submitted_work_ += work;
}

}  // namespace lockstep::gl
