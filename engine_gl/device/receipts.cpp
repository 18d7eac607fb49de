#include "engine_gl/device/receipts.h"

#include <cstring>

namespace lockstep::gl {
namespace {

constexpr std::size_t draws_in_flight = 1024;
constexpr const char* killed = "the GL driver dropped or killed a job";

/// Room for a copy of the counter.
Object readable_buffer(Context& context) {
  Object buffer(context, Object::Kind::buffer);
  const GlApi& gl = context.use();
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, buffer.id());
  gl.BufferData(GL_PIXEL_PACK_BUFFER, sizeof(std::uint32_t), nullptr, GL_STREAM_READ);
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
  return buffer;
}

}  // namespace

Receipts::Receipts(Context& context, bool has_compute) : context_(context) {
  queries_.reserve(draws_in_flight);
  while (queries_.size() < draws_in_flight) queries_.emplace_back(context, Object::Kind::query);
  if (!has_compute) return;
  counter_.emplace(context, Object::Kind::buffer);
  bind();
  context.use().BufferData(GL_SHADER_STORAGE_BUFFER, sizeof expected_groups_, &expected_groups_,
                           GL_DYNAMIC_COPY);
  latest_copy_.emplace(readable_buffer(context));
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

void Receipts::copy_counter_to(const Object& copy) {
  const GlApi& gl = context_.use();
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, copy.id());
  gl.CopyBufferSubData(GL_SHADER_STORAGE_BUFFER, GL_PIXEL_PACK_BUFFER, 0, 0,
                       sizeof expected_groups_);
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
}

void Receipts::verify_groups(const Object& copy, std::uint32_t expected) {
  const GlApi& gl = context_.use();
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, copy.id());
  const void* counted =
      gl.MapBufferRange(GL_PIXEL_PACK_BUFFER, 0, sizeof expected, GL_MAP_READ_BIT);
  const bool all_ran = counted != nullptr && std::memcmp(counted, &expected, sizeof expected) == 0;
  gl.UnmapBuffer(GL_PIXEL_PACK_BUFFER);
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
  if (!all_ran) context_.fail(killed);
}

void Receipts::verify() {
  verify_draws(drawn_);
  if (!std::exchange(groups_outstanding_, false) || !latest_copy_) return;
  copy_counter_to(*latest_copy_);
  verify_groups(*latest_copy_, expected_groups_);
}

Receipts::Mark Receipts::mark() {
  Mark now{drawn_, expected_groups_};
  if (groups_outstanding_) copy_counter_to(now.counter.emplace(readable_buffer(context_)));
  return now;
}

void Receipts::verify(const Mark& mark) {
  verify_draws(mark.drawn);
  if (mark.counter) verify_groups(*mark.counter, mark.expected_groups);
}

}  // namespace lockstep::gl
