#include "engine_gl/device/device.h"

#include <algorithm>
#include <cstring>

#include "common/base/at_exit.h"
#include "common/base/numeric.h"

namespace lockstep {
namespace {

using gl::GlApi;

GlDeviceInfo query_info(const GlApi& gl, int index) {
  const auto text = [&](GLenum name) {
    const GLubyte* value = gl.GetString(name);
    return std::string(value == nullptr ? "" : reinterpret_cast<const char*>(value));
  };
  std::array<GLint, 2> viewport{};
  gl.GetIntegerv(GL_MAX_VIEWPORT_DIMS, viewport.data());

  const std::string renderer = text(GL_RENDERER);
  return {.index = index,
          .renderer = renderer,
          .vendor = text(GL_VENDOR),
          .version = text(GL_VERSION),
          .hardware = !is_software(renderer),
          .has_compute = gl.DispatchCompute != nullptr,
          .max_texture_size = std::min({gl.integer(GL_MAX_TEXTURE_SIZE), viewport[0], viewport[1]}),
          .max_samplers = gl.integer(GL_MAX_TEXTURE_IMAGE_UNITS),
          .model = model_of(renderer)};
}

gl::ProgramStore store_for(const GlApi& gl, const GlDeviceInfo& device) {
  return {gl.integer(GL_NUM_PROGRAM_BINARY_FORMATS) > 0 ? gl::ProgramStore::default_folder() : "",
          device.vendor + "\n" + device.renderer + "\n" + device.version};
}

GLsizei rows_in(std::size_t texels, const gl::Texture& texture) {
  return static_cast<GLsizei>(texels / texture.spec().width);
}

/// A GPU writes a tile whole or not at all. Its tiles are at least this large.
bool is_in_one_tile(const gl::Region& region) {
  constexpr int side = 8;
  return region.x % side + region.width <= side && region.y % side + region.height <= side;
}

}  // namespace

GlDevice::GlDevice(const gl::Origin& origin, int index, bool is_hostile)
    : context_(origin),
      opening_(std::in_place, context_),
      hostile_layer_(is_hostile ? std::make_unique<gl::HostileLayer>(context_) : nullptr),
      info_(query_info(context_.use(), index)),
      programs_(context_, store_for(context_.use(), info_)),
      receipts_(context_, info_.has_compute),
      framebuffer_(context_, gl::Object::Kind::framebuffer),
      vertex_array_(context_, gl::Object::Kind::vertex_array),
      placeholder_(context_, gl::TextureSpec::holding(1, info_.max_texture_size, false)),
      half_placeholder_(context_, gl::TextureSpec::holding(1, info_.max_texture_size, true)) {
  context_.use().Disable(GL_DITHER);
  context_.keep_bound([this] {
    context_.use().BindFramebuffer(GL_FRAMEBUFFER, framebuffer_.id());
    context_.use().BindVertexArray(vertex_array_.id());
    receipts_.bind();
  });
  for (const bool half : {false, true}) fill(placeholder(half), {});
  context_.check("setting up the device");
  opening_.reset();
}

GlDevice::~GlDevice() {
  context_.take_over();
  closing_.emplace(context_);
}

const GlApi& GlDevice::draw_to(GLuint target) {
  const GlApi& gl = context_.use();
  gl.FramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, target, 0);
  needs_barrier_ = true;
  return gl;
}

void GlDevice::write(const gl::Texture& texture, std::span<const gl::Texel> texels,
                     std::int64_t first) {
  const GlApi& gl = context_.use();
  const bool half = texture.spec().half;
  std::vector<std::uint16_t> narrow;
  if (half) {
    narrow.reserve(4 * texels.size());
    for (const gl::Texel& texel : texels) narrow.insert(narrow.end(), texel.begin(), texel.end());
  }
  gl.BindTexture(GL_TEXTURE_2D, texture.id());
  gl.TexSubImage2D(GL_TEXTURE_2D, 0, 0, rows_in(first, texture), texture.spec().width,
                   rows_in(texels.size(), texture), GL_RGBA_INTEGER,
                   half ? GL_UNSIGNED_SHORT : GL_UNSIGNED_INT,
                   half ? static_cast<const void*>(narrow.data()) : texels.data());
  needs_barrier_ = true;
  context_.check("writing a texture");
}

void GlDevice::read(const gl::Texture& texture, std::span<gl::Texel> texels, std::int64_t first) {
  draw_to(texture.id())
      .ReadPixels(0, rows_in(first, texture), texture.spec().width, rows_in(texels.size(), texture),
                  GL_RGBA_INTEGER, GL_UNSIGNED_INT, texels.data());
  context_.check("reading a texture");
  receipts_.verify();
}

GlDevice::PendingRead GlDevice::start_read(const gl::Texture& texture, std::size_t texels) {
  const GlApi& gl = draw_to(texture.id());
  gl::Object buffer(context_, gl::Object::Kind::buffer);
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, buffer.id());
  gl.BufferData(GL_PIXEL_PACK_BUFFER, static_cast<GLsizeiptr>(texels * sizeof(gl::Texel)), nullptr,
                GL_STREAM_READ);
  gl.ReadPixels(0, 0, texture.spec().width, rows_in(texels, texture), GL_RGBA_INTEGER,
                GL_UNSIGNED_INT, nullptr);
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
  context_.check("starting a read");
  return {std::move(buffer), receipts_.mark(), gl::Fence(context_)};
}

void GlDevice::finish_read(const PendingRead& pending, std::span<gl::Texel> texels) {
  const GlApi& gl = context_.use();
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, pending.buffer.id());
  const void* mapped = gl.MapBufferRange(
      GL_PIXEL_PACK_BUFFER, 0, static_cast<GLsizeiptr>(texels.size_bytes()), GL_MAP_READ_BIT);
  if (mapped != nullptr) std::memcpy(texels.data(), mapped, texels.size_bytes());
  const bool intact = mapped != nullptr && gl.UnmapBuffer(GL_PIXEL_PACK_BUFFER) == GL_TRUE;
  gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
  context_.check("finishing a read");
  if (!intact) context_.fail("the driver lost the buffer of a read");
  receipts_.verify(pending.work);
}

void GlDevice::fill(const gl::Texture& texture, const gl::Texel& value) {
  draw_to(texture.id()).ClearBufferuiv(GL_COLOR, 0, value.data());
}

void GlDevice::bind_inputs(std::span<const gl::Texture* const> inputs, bool as_images) {
  const GlApi& gl = context_.use();
  for (std::size_t unit = 0; unit < inputs.size(); ++unit) {
    const gl::Texture& texture = *inputs[unit];
    if (as_images) {
      gl.BindImageTexture(unit + 1, texture.id(), 0, GL_FALSE, 0, GL_READ_ONLY,
                          texture.internal_format());
    } else {
      gl.ActiveTexture(GL_TEXTURE0 + unit);
      gl.BindTexture(GL_TEXTURE_2D, texture.id());
    }
  }
}

void GlDevice::run(const gl::Program& program, const gl::Texture& target, const gl::Region& region,
                   const Lanes& lanes) {
  if (!program.is_compute()) return draw(target.id(), region, lanes);
  const GlApi& gl = context_.use();
  // A store waits for nothing by itself, and the target may be a recycled texture that earlier
  // commands are still reading or writing.
  if (std::exchange(needs_barrier_, false)) gl.MemoryBarrier(GL_SHADER_IMAGE_ACCESS_BARRIER_BIT);
  const std::array<GLint, 4> bounds{region.x, region.y, region.width, region.height};
  const GLuint across = ceil_div(region.width, gl::work_group_columns);
  const GLuint down = ceil_div(region.height, program.work_group_rows());
  gl.Uniform4iv(program.region_location(), 1, bounds.data());
  gl.BindImageTexture(0, target.id(), 0, GL_FALSE, 0, GL_WRITE_ONLY, target.internal_format());
  gl.DispatchCompute(across, down, 1);
  // The next use may be a fetch, a draw, an upload, a read or another dispatch.
  gl.MemoryBarrier(GL_ALL_BARRIER_BITS);
  context_.check("dispatching a kernel");
  receipts_.expect_groups(across * down);
}

void GlDevice::draw(GLuint target, const gl::Region& region, const Lanes& lanes) {
  const GlApi& gl = draw_to(target);
  const auto cover = [&](const gl::Region& part) {
    const auto real = [](int number) { return static_cast<GLfloat>(number); };
    gl.set_viewport({real(part.x), real(part.y), real(part.width), real(part.height)});
    receipts_.begin_draw();
    gl.DrawArrays(GL_TRIANGLES, 0, 3);
    receipts_.end_draw();
  };
  if (lanes != all_lanes) gl.mask_colours(lanes);
  cover(region);
  // A receipt shows only that some texel was written. So the last texel, which a job that is killed
  // part-way does not reach, is drawn again for a receipt of its own.
  if (!is_in_one_tile(region))
    cover({region.x + region.width - 1, region.y + region.height - 1, 1, 1});
  if (lanes != all_lanes) gl.mask_colours(all_lanes);
  context_.check("drawing a kernel");
}

void GlDevice::with_more_targets(std::span<const gl::Texture* const> targets,
                                 const std::function<void()>& draws) {
  const GlApi& gl = context_.use();
  const auto attach = [&](bool on) {
    static constexpr std::array<GLenum, 4> buffers{GL_COLOR_ATTACHMENT0, GL_COLOR_ATTACHMENT1,
                                                   GL_COLOR_ATTACHMENT2, GL_COLOR_ATTACHMENT3};
    for (std::size_t i = 0; i < targets.size(); ++i)
      gl.FramebufferTexture2D(GL_FRAMEBUFFER, buffers.at(i + 1), GL_TEXTURE_2D,
                              on ? targets[i]->id() : 0, 0);
    gl.DrawBuffers(on ? static_cast<GLsizei>(targets.size()) + 1 : 1, buffers.data());
  };
  attach(true);
  const AtExit detach([&] { attach(false); });
  draws();
}

void GlDevice::flush() { context_.use().Flush(); }

void GlDevice::wait() {
  context_.use().Finish();
  context_.check("waiting for the device");
  receipts_.verify();
}

const GlDeviceInfo& info_of(const GlDevice& device) { return device.info(); }

void dump_shaders(GlDevice& device, const std::string& folder) {
  device.context().owner()->claim();
  for (const gl::ShaderSpec* spec : device.programs().specs()) gl::dump_shader(*spec, folder);
}

}  // namespace lockstep
