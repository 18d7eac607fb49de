#pragma once

#include "common/tensor/block_pool.h"
#include "engine_gl/device/texture.h"

namespace lockstep::gl {

/// A texture in use.
class Lease final : public Pooled<Texture> {
 public:
  using Pooled::Pooled;

  const Texture& texture() const { return block(); }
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
