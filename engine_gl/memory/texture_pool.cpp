#include "engine_gl/memory/texture_pool.h"

#include "common/base/text.h"

namespace lockstep::gl {

std::shared_ptr<Lease> TexturePool::acquire(const TextureSpec& spec) {
  return lease<Lease>(spec, [&](std::list<Texture>& into) { create(spec, into); });
}

void TexturePool::create(const TextureSpec& spec, std::list<Texture>& into) {
  for (bool drained = false; into.empty(); drained = true) {
    try {
      into.emplace_back(context_, spec);
    } catch (const OutOfMemory&) {
      if (drained) {
        throw OutOfMemory(fmt::format("GL has no memory for a texture of {} bytes; {} are in use",
                                      spec.bytes(), stats().live.bytes));
      }
      trim();
      // The driver frees a deleted texture only when the work that uses it has ended.
      context_.use().Finish();
    }
  }
}

}  // namespace lockstep::gl
