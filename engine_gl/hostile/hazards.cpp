#include "engine_gl/hostile/hazards.h"

#include <utility>

#include "common/base/text.h"

namespace lockstep::gl {
namespace {

std::string missing_between(std::string_view first, std::string_view second, GLuint texture) {
  return fmt::format("a barrier is missing between {} and {}, on texture {}", first, second,
                     texture);
}

}  // namespace

std::string Hazards::access(GLuint texture, const Way& way) {
  State& state = textures_[texture];
  state.pending = way.name;
  return (state.unmet & way.barrier) == 0 ? ""
                                          : missing_between(image_store.name, way.name, texture);
}

std::string Hazards::store(GLuint texture) {
  const State before = std::exchange(textures_[texture], {GL_ALL_BARRIER_BITS, image_store.name});
  return before.pending == nullptr ? ""
                                   : missing_between(before.pending, image_store.name, texture);
}

std::string Hazards::read_storage() const {
  return storage_is_written_ ? "a barrier is missing between a dispatch and a read of its buffer"
                             : "";
}

void Hazards::barrier(GLbitfield bits) {
  if ((bits & GL_BUFFER_UPDATE_BARRIER_BIT) != 0) storage_is_written_ = false;
  for (auto& [texture, state] : textures_) state.unmet &= ~bits;
  // This one also holds later stores back until every earlier access has ended.
  if ((bits & image_store.barrier) != 0) finish();
}

void Hazards::finish() {
  for (auto& [texture, state] : textures_) state.pending = nullptr;
  std::erase_if(textures_, [](const auto& entry) { return entry.second.unmet == 0; });
}

}  // namespace lockstep::gl
