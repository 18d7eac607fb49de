#pragma once

#include <lockstep/gl.h>

#include "engine_gl/device/program_cache.h"
#include "engine_gl/device/receipts.h"
#include "engine_gl/device/texture.h"
#include "engine_gl/hostile/layer.h"
#include "engine_gl/planning/regions.h"

namespace lockstep {

/// Every GL command that moves or computes tensor data is issued here, during a visit to its
/// context.
class GlDevice {
 public:
  using Lanes = std::array<bool, 4>;
  static constexpr Lanes all_lanes{true, true, true, true};

  /// Throws DeviceError.
  GlDevice(const gl::Origin& origin, int index, bool is_hostile = false);
  ~GlDevice();

  const GlDeviceInfo& info() const { return info_; }
  gl::Context& context() { return context_; }
  gl::ProgramCache& programs() { return programs_; }

  /// `texels` holds whole rows, from the first on.
  void write(const gl::Texture& texture, std::span<const gl::Texel> texels, std::int64_t first = 0);
  /// Waits for the GPU, and throws DeviceError rather than return what may be stale.
  void read(const gl::Texture& texture, std::span<gl::Texel> texels, std::int64_t first = 0);
  /// A read into a buffer, which the CPU need not wait for.
  struct PendingRead {
    gl::Object buffer;
    gl::Receipts::Mark work;
    gl::Fence fence;
  };
  PendingRead start_read(const gl::Texture& texture, std::size_t texels);
  void finish_read(const PendingRead& pending, std::span<gl::Texel> texels);
  void fill(const gl::Texture& texture, const gl::Texel& value);

  void bind_inputs(std::span<const gl::Texture* const> inputs, bool as_images);
  /// Zeros, in the place of an input that has no elements. It has the format that the input would
  /// have had, since llvmpipe compiles a program again for each mix of formats.
  const gl::Texture& placeholder(bool half) const {
    return half ? half_placeholder_ : placeholder_;
  }
  /// Runs `program`, which is in use, on a region. Only a fragment shader can spare lanes.
  void run(const gl::Program& program, const gl::Texture& target, const gl::Region& region,
           const Lanes& lanes = all_lanes);
  /// Has `draws` write these too, after their own target.
  void with_more_targets(std::span<const gl::Texture* const> targets,
                         const std::function<void()>& draws);
  /// Runs the fragment shader that is in use on a region of any texture. The shader must not
  /// discard the last texel.
  void draw(GLuint target, const gl::Region& region, const Lanes& lanes = all_lanes);
  /// Ends a submission, so that the driver does not count later work as part of the same job.
  void flush();
  /// Throws DeviceError if any work did not run.
  void wait();

 private:
  const gl::GlApi& draw_to(GLuint target);

  gl::Context context_;
  /// These two let the members below be created, and deleted, in one go.
  std::optional<gl::Context::Visit> opening_;
  std::optional<gl::Context::Current> closing_;
  std::unique_ptr<gl::HostileLayer> hostile_layer_;
  GlDeviceInfo info_;
  gl::ProgramCache programs_;
  gl::Receipts receipts_;
  gl::Object framebuffer_;
  gl::Object vertex_array_;
  /// Whether a texture has been drawn with, read or written since the last barrier.
  bool needs_barrier_ = false;
  gl::Texture placeholder_;
  gl::Texture half_placeholder_;
};

/// A renderer's name without what a driver update changes: `llvmpipe (LLVM 15.0.6, 256 bits)` is
/// `llvmpipe (LLVM)`. Only words in brackets go, since the 4.2 of `V3D 4.2` is the hardware's.
std::string model_of(std::string_view renderer);
/// Whether a renderer's name has those words, in either case.
bool mentions(std::string_view renderer, std::string_view words);
/// Also one behind a translation layer or a virtual machine, where the name tells of it.
bool is_software(std::string_view renderer);

}  // namespace lockstep
