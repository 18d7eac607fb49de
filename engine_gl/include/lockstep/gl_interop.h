#pragma once

// Tensors inside an application that has an EGL context of its own. Whatever GL state the
// application has set, each call works, and leaves that state, the current context and the display
// as they were.

#include <lockstep/create.h>
#include <lockstep/gl.h>

namespace lockstep {

/// A device that works in the OpenGL ES 3 context which is current on this thread. Each op saves
/// and restores the state that it touches, and so throws InvalidArgument in the two states that
/// cannot be restored: with an occlusion query active, or a deleted program in use.
///
/// The context must outlive the device and its tensors. Throws DeviceError.
std::shared_ptr<GlDevice> adopt_gl_context();

/// A device with a context of its own that shares textures with the current one. Each op switches
/// to it and back. Throws DeviceError.
std::shared_ptr<GlDevice> share_gl_context();

/// Level 0 of a GL_TEXTURE_2D of the application, in a normalised or a float format. That must be
/// its base level.
struct GlTexture {
  /// Its name, from glGenTextures.
  unsigned id = 0;
  /// Its size. ES 3.0 cannot be asked for that; on later versions it is checked.
  int width = 0;
  int height = 0;
};

// Both functions stay on the GPU, and come after the commands that the application has issued. They
// throw InvalidArgument unless the engine's device is adopted or shared, and the texture suitable.

/// The first `channels` of a texture, as `float32[height, width, channels]`. RGBA8 gives values
/// from 0 to 1. Row 0 is the texture's row 0. As in any shader, its swizzle applies, and sRGB is
/// made linear.
Tensor from_texture(Place place, const GlTexture& texture, int channels = 4);

/// Draws a `float32` tensor of [height, width] or [height, width, 1 to 4], with any 1s in front,
/// into a texture that is colour-renderable. One channel is grey; otherwise a missing colour is 0.
/// A missing alpha is 1. Under a shared context, GL wants the texture bound again before it is
/// read.
void to_texture(const Tensor& image, const GlTexture& texture);

}  // namespace lockstep
