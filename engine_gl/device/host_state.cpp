#include "engine_gl/device/host_state.h"

#include "common/base/text.h"

namespace lockstep::gl {
namespace {

/// Depth, stencil and multisample state does nothing to a target that has only a colour texture.
constexpr auto capabilities = std::to_array<GLenum>(
    {GL_BLEND, GL_CULL_FACE, GL_DITHER, GL_RASTERIZER_DISCARD, GL_SCISSOR_TEST});

constexpr auto pixel_store_defaults = std::to_array<std::pair<GLenum, GLint>>({
    {GL_PACK_ALIGNMENT, 4},
    {GL_PACK_ROW_LENGTH, 0},
    {GL_PACK_SKIP_PIXELS, 0},
    {GL_PACK_SKIP_ROWS, 0},
    {GL_UNPACK_ALIGNMENT, 4},
    {GL_UNPACK_ROW_LENGTH, 0},
    {GL_UNPACK_SKIP_PIXELS, 0},
    {GL_UNPACK_SKIP_ROWS, 0},
});

/// Each target, with the name of its binding.
constexpr auto buffer_targets = std::to_array<std::pair<GLenum, GLenum>>({
    {GL_PIXEL_PACK_BUFFER, GL_PIXEL_PACK_BUFFER_BINDING},
    {GL_PIXEL_UNPACK_BUFFER, GL_PIXEL_UNPACK_BUFFER_BINDING},
});

}  // namespace

HostState::HostState(const GlApi& gl) : gl_(gl), program_(gl.integer(GL_CURRENT_PROGRAM)) {
  refuse_the_irreversible();
  error_ = gl.GetError();
  // A driver may hold one flag for each kind of error, and a lost context reports one for ever.
  for (int flags = 0; flags < 8 && gl.GetError() != GL_NO_ERROR;) ++flags;

  paused_feedback_ = gl.integer(GL_TRANSFORM_FEEDBACK_ACTIVE) != 0 &&
                     gl.integer(GL_TRANSFORM_FEEDBACK_PAUSED) == 0;
  if (paused_feedback_) gl.PauseTransformFeedback();
  for (const GLenum capability : capabilities) turn_off(capability);
  for (const GLenum capability : gl.more_capabilities) turn_off(capability);
  for (const auto& [name, usual] : pixel_store_defaults) set_pixel_store(name, usual);
  for (const GLenum name : gl.more_pixel_store) set_pixel_store(name, 0);
  for (const auto& [target, binding] : buffer_targets) {
    buffers_.emplace_back(target, gl.integer(binding));
    gl.BindBuffer(target, 0);
  }
  colour_masks_.resize(gl.ColorMaski == nullptr ? 1 : max_targets);
  for (GLuint buffer = 0; buffer < colour_masks_.size(); ++buffer) {
    GLint* mask = colour_masks_[buffer].data();
    buffer == 0 ? gl.GetIntegerv(GL_COLOR_WRITEMASK, mask)
                : gl.GetIntegeri_v(GL_COLOR_WRITEMASK, buffer, mask);
    gl.mask_colours({true, true, true, true}, buffer);
  }
  gl.GetFloatv(GL_VIEWPORT, viewport_.data());
  vertex_array_ = gl.integer(GL_VERTEX_ARRAY_BINDING);
  draw_framebuffer_ = gl.integer(GL_DRAW_FRAMEBUFFER_BINDING);
  read_framebuffer_ = gl.integer(GL_READ_FRAMEBUFFER_BINDING);
  save_units();
  if (gl.DispatchCompute != nullptr) save_compute();
}

HostState::~HostState() {
  if (gl_.DispatchCompute != nullptr) restore_compute();
  restore_units();
  gl_.BindFramebuffer(GL_DRAW_FRAMEBUFFER, draw_framebuffer_);
  gl_.BindFramebuffer(GL_READ_FRAMEBUFFER, read_framebuffer_);
  gl_.BindVertexArray(vertex_array_);
  gl_.UseProgram(program_);
  gl_.set_viewport(viewport_);
  for (GLuint buffer = 0; const auto& [red, green, blue, alpha] : colour_masks_)
    gl_.mask_colours({red != 0, green != 0, blue != 0, alpha != 0}, buffer++);
  for (const auto& [target, buffer] : buffers_) gl_.BindBuffer(target, buffer);
  for (const auto& [name, value] : pixel_store_) gl_.PixelStorei(name, value);
  for (const GLenum capability : enabled_) set_enabled(capability, true);
  if (paused_feedback_) gl_.ResumeTransformFeedback();
  raise_error_again();
}

void HostState::refuse_the_irreversible() const {
  for (const GLenum target : {GL_ANY_SAMPLES_PASSED, GL_ANY_SAMPLES_PASSED_CONSERVATIVE}) {
    GLint query = 0;
    gl_.GetQueryiv(target, GL_CURRENT_QUERY, &query);
    require(query == 0,
            "an occlusion query is active, and would count the engine's draws; end it first, or "
            "share the context in place of adopting it");
  }
  GLint deleted = GL_FALSE;
  if (program_ != 0) gl_.GetProgramiv(program_, GL_DELETE_STATUS, &deleted);
  require(deleted == GL_FALSE,
          "the current program has been deleted, so it could not be made current again; unbind it "
          "first, or share the context in place of adopting it");
}

void HostState::turn_off(GLenum capability) {
  if (gl_.IsEnabled(capability) == GL_FALSE) return;
  enabled_.push_back(capability);
  set_enabled(capability, false);
}

void HostState::set_pixel_store(GLenum name, GLint value) {
  pixel_store_.emplace_back(name, gl_.integer(name));
  gl_.PixelStorei(name, value);
}

void HostState::save_units() {
  active_texture_ = gl_.integer(GL_ACTIVE_TEXTURE);
  // Downwards, so that unit 0 is left active.
  for (int unit = max_inputs; unit-- > 0;) {
    gl_.ActiveTexture(GL_TEXTURE0 + unit);
    textures_.at(unit) = {gl_.integer(GL_TEXTURE_BINDING_2D), gl_.integer(GL_SAMPLER_BINDING)};
    gl_.BindSampler(unit, 0);
  }
}

void HostState::restore_units() const {
  for (int unit = 0; unit < max_inputs; ++unit) {
    gl_.ActiveTexture(GL_TEXTURE0 + unit);
    gl_.BindTexture(GL_TEXTURE_2D, textures_.at(unit).texture);
    gl_.BindSampler(unit, textures_.at(unit).sampler);
  }
  gl_.ActiveTexture(active_texture_);
}

void HostState::save_compute() {
  // The target takes one more than the inputs.
  const GLint units = std::min(max_inputs + 1, gl_.integer(GL_MAX_IMAGE_UNITS));
  for (GLint unit = 0; unit < units; ++unit) {
    images_.push_back(
        {gl_.integer(GL_IMAGE_BINDING_NAME, unit), gl_.integer(GL_IMAGE_BINDING_LEVEL, unit),
         gl_.integer(GL_IMAGE_BINDING_LAYERED, unit), gl_.integer(GL_IMAGE_BINDING_LAYER, unit),
         gl_.integer(GL_IMAGE_BINDING_ACCESS, unit), gl_.integer(GL_IMAGE_BINDING_FORMAT, unit)});
  }
  buffers_.emplace_back(GL_SHADER_STORAGE_BUFFER, gl_.integer(GL_SHADER_STORAGE_BUFFER_BINDING));
  storage_.buffer = gl_.integer(GL_SHADER_STORAGE_BUFFER_BINDING, 0);
  gl_.GetInteger64i_v(GL_SHADER_STORAGE_BUFFER_START, 0, &storage_.start);
  gl_.GetInteger64i_v(GL_SHADER_STORAGE_BUFFER_SIZE, 0, &storage_.size);
}

void HostState::restore_compute() const {
  // An unused unit may report desktop GL's default format, which ES does not let anyone set.
  GLuint unit = 0;
  for (const auto& [texture, level, layered, layer, access, format] : images_)
    gl_.BindImageTexture(unit++, texture, level, layered, layer, access,
                         format == GL_R8 ? GL_R32UI : format);
  if (storage_.buffer != 0 && storage_.size > 0) {
    gl_.BindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, storage_.buffer, storage_.start,
                        storage_.size);
  } else {
    gl_.BindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, storage_.buffer);
  }
}

void HostState::set_enabled(GLenum capability, bool on) const {
  // The plain functions would change the application's other draw buffers and viewports too.
  const bool indexed =
      capability == GL_BLEND || (capability == GL_SCISSOR_TEST && gl_.ViewportIndexedfv != nullptr);
  if (indexed && gl_.Enablei != nullptr) return (on ? gl_.Enablei : gl_.Disablei)(capability, 0);
  (on ? gl_.Enable : gl_.Disable)(capability);
}

/// An error flag cannot be set, but it can be earned again by a call that does nothing else.
void HostState::raise_error_again() const {
  if (error_ == GL_INVALID_ENUM) gl_.Enable(GL_NONE);
  if (error_ == GL_INVALID_VALUE) gl_.Viewport(0, 0, -1, -1);
  if (error_ == GL_INVALID_OPERATION) gl_.EndQuery(GL_ANY_SAMPLES_PASSED);
}

}  // namespace lockstep::gl
