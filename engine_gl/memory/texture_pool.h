#pragma once

#include <list>
#include <memory>

#include <lockstep/tensor.h>

#include "engine_gl/device/texture.h"

namespace lockstep::gl {

class TexturePool;

/// A texture in use. It goes back to its pool when the last tensor or view lets go of it.
class Lease final : public Storage {
 public:
  Lease(TexturePool& pool, std::list<Texture> texture)
      : pool_(pool), texture_(std::move(texture)) {}
  ~Lease() override;

  const Texture& texture() const { return texture_.front(); }
  std::int64_t bytes() const override { return texture().spec().bytes(); }

 private:
  TexturePool& pool_;
  /// A list of one, so that giving it back cannot fail.
  std::list<Texture> texture_;
};

/// Free textures for reuse, up to a number of bytes. The oldest are deleted first.
class TexturePool {
 public:
  TexturePool(Context& context, std::int64_t max_bytes)
      : context_(context), max_bytes_(max_bytes) {}

  /// The contents are undefined. If GL is out of memory, the pool is drained and the request
  /// tried once more; then it throws OutOfMemory.
  std::shared_ptr<Lease> acquire(const TextureSpec& spec);

  const MemoryStats& stats() const { return ledger_.stats(); }
  void reset_peak() { ledger_.reset_peak(); }

 private:
  friend class Lease;

  void create(const TextureSpec& spec, std::list<Texture>& into);
  void take_back(std::list<Texture>& texture) noexcept;
  void trim(std::int64_t max_bytes) noexcept;

  Context& context_;
  std::int64_t max_bytes_;
  Ledger ledger_;
  /// The most recently freed first.
  std::list<Texture> free_;
};

}  // namespace lockstep::gl
