#pragma once

#include "common/tensor/block_pool.h"
#include "engine_gl/device/texture.h"

namespace lockstep::gl {

/// What holds a tensor's texels, from the first of its texture on.
class Backing : public Storage {
 public:
  /// In a compiled graph, there is none until all its draws are known.
  const Texture& texture() const { return *texture_; }

  bool is_half = false;

 protected:
  const Texture* texture_ = nullptr;
};

/// A texture in use.
class Lease final : public Pooled<Texture, Backing> {
 public:
  Lease(BlockPool<Texture>& pool, std::list<Texture> texture) : Pooled(pool, std::move(texture)) {
    texture_ = &block();
    is_half = texture_->spec().half;
  }
};

class TexturePool final : public BlockPool<Texture> {
 public:
  TexturePool(Context& context, std::int64_t max_bytes)
      : BlockPool(max_bytes, 0), context_(context) {}

  /// The contents are undefined. If GL is out of memory, the pool is drained and the request
  /// tried once more; then it throws OutOfMemory.
  std::shared_ptr<Lease> acquire(const TextureSpec& spec);

 private:
  void create(const TextureSpec& spec, std::list<Texture>& into);

  Context& context_;
};

}  // namespace lockstep::gl
