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
  counter_.emplace(context, Object::Kind::buffer);
  bind();
  context.use().BufferData(GL_SHADER_STORAGE_BUFFER, sizeof expected_groups_, &expected_groups_,
                           GL_DYNAMIC_READ);
}

void Receipts::bind() {
  if (counter_) context_.use().BindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, counter_->id());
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

void Receipts::verify_draws(std::size_t drawn) {
  const GlApi& gl = context_.use();
  if (gl.GetGraphicsResetStatus != nullptr && gl.GetGraphicsResetStatus() != GL_NO_ERROR) {
    context_.fail("the GL context was lost");
  }
  while (verified_ < drawn) verify_oldest_draw();
}

void Receipts::verify_groups(GLenum target, std::uint32_t expected) {
  const GlApi& gl = context_.use();
  const void* counted = gl.MapBufferRange(target, 0, sizeof expected, GL_MAP_READ_BIT);
  const bool all_ran = counted != nullptr && std::memcmp(counted, &expected, sizeof expected) == 0;
  gl.UnmapBuffer(target);
  if (!all_ran) context_.fail(killed);
}

void Receipts::verify() {
  verify_draws(drawn_);
  if (std::exchange(groups_outstanding_, false))
    verify_groups(GL_SHADER_STORAGE_BUFFER, expected_groups_);
}

Receipts::Mark Receipts::mark() {
  Mark now{drawn_, expected_groups_};
  if (!groups_outstanding_) return now;
  const GlApi& gl = context_.use();
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, now.counter.emplace(context_, Object::Kind::buffer).id());
  gl.BufferData(GL_PIXEL_PACK_BUFFER, sizeof expected_groups_, nullptr, GL_STREAM_READ);
  gl.CopyBufferSubData(GL_SHADER_STORAGE_BUFFER, GL_PIXEL_PACK_BUFFER, 0, 0,
                       sizeof expected_groups_);
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
  return now;
}

void Receipts::verify(const Mark& mark) {
  verify_draws(mark.drawn);
  if (!mark.counter) return;
  context_.use().BindBuffer(GL_PIXEL_PACK_BUFFER, mark.counter->id());
  verify_groups(GL_PIXEL_PACK_BUFFER, mark.expected_groups);
  context_.use().BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
}

}  // namespace lockstep::gl
