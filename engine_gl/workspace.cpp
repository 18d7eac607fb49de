#include "engine_gl/workspace.h"

#include "common/base/text.h"
#include "engine_gl/launch.h"

namespace lockstep::gl {
namespace {

std::size_t texels_to_move(const Packed& tensor) {
  return tensor.storage->texture().spec().whole_rows(Packing(tensor.shape).texels());
}

std::vector<Texel> staging_for(const Packed& tensor) {
  return std::vector<Texel>(texels_to_move(tensor));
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
    return unpack(texels, half_, spec_);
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

Packed Workspace::allocate(const TensorSpec& spec, bool half) {
  Packed tensor{spec.shape, spec.dtype};
  const std::int64_t texels = Packing(spec.shape).texels();
  if (texels == 0) return tensor;
  if (!settings_.fits(spec.shape)) {
    throw LimitError(fmt::format("{} needs {} texels, but the largest texture has {} ({} by {})",
                                 to_string(spec), texels, settings_.max_texels(),
                                 settings_.max_texture_size, settings_.max_texture_size));
  }
  tensor.storage = pool_.acquire(TextureSpec::holding(texels, settings_.max_texture_size, half));
  if (settings_.poison) device_->fill(tensor.storage->texture(), next_poison(spec.dtype, half));
  return tensor;
}

Packed Workspace::upload(const HostTensor& values, Role role) {
  Packed tensor = allocate(values.spec(), wants_half(values.dtype(), role));
  if (!tensor.storage) return tensor;
  std::vector<Texel> texels = staging_for(tensor);
  pack(values, is_half(tensor), texels);
  device_->write(tensor.storage->texture(), texels);
  written(tensor);
  return tensor;
}

HostTensor Workspace::download(const Packed& tensor) {
  if (!tensor.storage) return HostTensor(tensor.spec());
  std::vector<Texel> texels = staging_for(tensor);
  device_->read(tensor.storage->texture(), texels);
  return unpack(texels, is_half(tensor), tensor.spec());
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

bool Workspace::is_worth_baking(const ShaderSpec& baked) {
  // An engine whose shapes seldom repeat starts afresh, before they could swamp the program cache.
  if (seen_.size() > ProgramCache::default_capacity / 2) seen_.clear();
  return !seen_.insert(ShaderSpecHash()(baked)).second || settings_.bake_work == 0;
}

void Workspace::reserve_work(std::int64_t work) {
  if (submitted_work_ > 0 && submitted_work_ + work > settings_.work_budget) {
    device_->flush();
    submitted_work_ = 0;
  }
  submitted_work_ += work;
}

}  // namespace lockstep::gl
