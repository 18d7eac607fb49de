#pragma once

#include <unordered_set>

#include "engine_gl/device/device.h"
#include "engine_gl/memory/texture_pool.h"
#include "engine_gl/planning/paths.h"
#include "engine_gl/planning/settings.h"

namespace lockstep::gl {

/// A tensor in a texture. There is no other form.
using Packed = View<Lease>;

inline bool is_half(const Packed& tensor) {
  return tensor.storage && tensor.storage->texture().spec().half;
}

/// Under `storage=f16` an op's result is rounded to halves; what passes between its draws is not.
enum class Role : std::uint8_t { result, temporary };

/// What kernels need of their engine.
class Workspace {
 public:
  Workspace(std::shared_ptr<GlDevice> device, const GlOptions& options);

  GlDevice& device() const { return *device_; }
  const Settings& settings() const { return settings_; }
  void configure(const GlOptions& options) { settings_ = {options, device_->info()}; }
  PathLog<path_names>& paths() { return paths_; }
  TexturePool& pool() { return pool_; }
  MemoryStats memory() const;

  bool wants_half(DType dtype, Role role) const {
    return dtype == DType::float32 && role == Role::result && settings_.storage == Precision::f16;
  }

  /// Throws LimitError if the tensor does not fit the largest texture.
  Packed allocate(const TensorSpec& spec, bool half);
  Packed upload(const HostTensor& values, Role role);
  HostTensor download(const Packed& tensor);
  /// For a tensor with elements.
  std::unique_ptr<Transfer> start_download(const Packed& tensor);

  /// Call it when a tensor has been written. Under `poison`, it spoils the padding lanes.
  void written(const Packed& tensor);
  /// Call it before a draw, to keep each submission within the work budget.
  void reserve_work(std::int64_t work);
  /// Counts a large draw. Baking its shapes costs a compile, so they must have come up before.
  bool is_worth_baking(const ShaderSpec& baked);

 private:
  Texel next_poison(DType dtype, bool half);

  std::shared_ptr<GlDevice> device_;
  Settings settings_;
  TexturePool pool_;
  PathLog<path_names> paths_;
  /// Hashes of baked specs. A collision only bakes one early.
  std::unordered_set<std::size_t> seen_;
  std::int64_t submitted_work_ = 0;
  std::uint32_t poisonings_ = 0;
};

using Args = Arguments<Lease>;
using Kernels = KernelTable<Workspace, Lease>;

}  // namespace lockstep::gl
