#include "engine_gl/device/receipts.h"

#include <cstring>

namespace lockstep::gl {
namespace {

constexpr std::size_t draws_in_flight = 1024;
constexpr const char* killed = "the GL driver dropped or killed a job";

}  // namespace

Receipts::Receipts(Context& context, bool has_compute) : context_(context) {
  queries_.reserve(draws_in_flight);
  while (queries_.size() < draws_in_flight) queries_.emplace_back(context, Object::Kind::query);
  if (!has_compute) return;
  const GlApi& gl = context.use();
  gl.BindBufferBase(GL_SHADER_STORAGE_BUFFER, 0,
                    counter_.emplace(context, Object::Kind::buffer).id());
  gl.BufferData(GL_SHADER_STORAGE_BUFFER, sizeof expected_groups_, &expected_groups_,
                GL_DYNAMIC_READ);
}

void Receipts::begin_draw() {
  if (drawn_ - verified_ == queries_.size()) verify_oldest_draw();
  context_.use().BeginQuery(GL_ANY_SAMPLES_PASSED, queries_[drawn_++ % queries_.size()].id());
}

void Receipts::end_draw() { context_.use().EndQuery(GL_ANY_SAMPLES_PASSED); }

void Receipts::expect_groups(std::uint32_t count) {
  expected_groups_ += count;
  groups_outstanding_ = true;
}

void Receipts::verify_oldest_draw() {
  GLuint wrote = GL_FALSE;
  context_.use().GetQueryObjectuiv(queries_[verified_++ % queries_.size()].id(), GL_QUERY_RESULT,
                                   &wrote);
  if (wrote == GL_FALSE) context_.fail(killed);
}

void Receipts::verify() {
  const GlApi& gl = context_.use();
  if (gl.GetGraphicsResetStatus != nullptr && gl.GetGraphicsResetStatus() != GL_NO_ERROR) {
    context_.fail("the GL context was lost");
  }
  while (verified_ < drawn_) verify_oldest_draw();
  if (!std::exchange(groups_outstanding_, false)) return;

  const void* counted =
      gl.MapBufferRange(GL_SHADER_STORAGE_BUFFER, 0, sizeof expected_groups_, GL_MAP_READ_BIT);
  const bool all_ran =
      counted != nullptr && std::memcmp(counted, &expected_groups_, sizeof expected_groups_) == 0;
  gl.UnmapBuffer(GL_SHADER_STORAGE_BUFFER);
  if (!all_ran) context_.fail(killed);
}

}  // namespace lockstep::gl
