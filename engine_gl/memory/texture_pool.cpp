#include "engine_gl/memory/texture_pool.h"

#include <algorithm>

#include "common/text.h"

namespace lockstep::gl {
namespace {

/// Keeps the search short, and the driver's own bytes for tiny textures in bounds.
constexpr std::int64_t max_free_textures = 256;

}  // namespace

Lease::~Lease() { pool_.take_back(texture_); }

std::shared_ptr<Lease> TexturePool::acquire(const TextureSpec& spec) {
  std::list<Texture> texture;
  if (const auto match = std::ranges::find(free_, spec, &Texture::spec); match != free_.end()) {
    texture.splice(texture.end(), free_, match);
    ledger_.left_pool(spec.bytes());
  } else {
    create(spec, texture);
  }
  ledger_.note_peak();
  return std::make_shared<Lease>(*this, std::move(texture));
}

void TexturePool::create(const TextureSpec& spec, std::list<Texture>& into) {
  for (bool drained = false; into.empty(); drained = true) {
    try {
      into.emplace_back(context_, ledger_, spec);
    } catch (const OutOfMemory&) {
      if (drained) {
        throw OutOfMemory(fmt::format("GL has no memory for a texture of {} bytes; {} are in use",
                                      spec.bytes(), stats().live.bytes));
      }
      trim(0);
      // The driver frees a deleted texture only when the work that uses it has ended.
      context_.use().Finish();
    }
  }
}

void TexturePool::take_back(std::list<Texture>& texture) noexcept {
  const std::int64_t bytes = texture.front().spec().bytes();
  if (bytes > max_bytes_) return;
  ledger_.entered_pool(bytes);
  free_.splice(free_.begin(), texture);
  trim(max_bytes_);
}

void TexturePool::trim(std::int64_t max_bytes) noexcept {
  while (stats().pooled.bytes > max_bytes || stats().pooled.count > max_free_textures) {
    ledger_.left_pool(free_.back().spec().bytes());
    free_.pop_back();
  }
}

}  // namespace lockstep::gl
