#include <lockstep/gl_interop.h>

#include "common/base/text.h"
#include "engine_gl/gl_engine.h"
#include "engine_gl/launch.h"

namespace lockstep {
namespace {

using namespace gl;

std::shared_ptr<GlDevice> join_current_context(bool adopt) {
  const Origin origin{egl().GetCurrentDisplay(), egl().GetCurrentContext(), adopt};
  if (!is_applications(origin.host))
    throw DeviceError("no EGL context of the application is current on this thread");
  EGLint api = 0;
  egl().QueryContext(origin.display, origin.host, EGL_CONTEXT_CLIENT_TYPE, &api);
  if (api != EGL_OPENGL_ES_API) throw DeviceError("the current context is not one of OpenGL ES");
  return std::make_shared<GlDevice>(origin, 0);
}

/// A visit whose commands run after the application's so far, and before its next ones.
class Handover {
 public:
  explicit Handover(Context& context) : context_(context) {
    const Origin& origin = context.origin();
    require(origin.host != EGL_NO_CONTEXT,
            "textures need a device from adopt_gl_context() or share_gl_context()");
    context.owner()->claim();
    // One context keeps its own commands in order.
    needs_fences_ = !origin.adopt && egl().GetCurrentContext() == origin.host;
    std::optional<Fence> theirs;
    if (needs_fences_) theirs.emplace(context);
    visit_.emplace(context);
    if (theirs) theirs->hold_back_commands();
  }

  void end() {
    if (context_.origin().adopt) return;
    if (!needs_fences_) return context_.use().Finish();
    const Fence ours(context_);
    visit_.reset();
    ours.hold_back_commands();
  }

 private:
  Context& context_;
  bool needs_fences_;
  std::optional<Context::Visit> visit_;
};

/// Holds an application's texture, and lets go of it so that deleting it frees it.
class Borrowed {
 public:
  Borrowed(Context& context, const GlTexture& texture) : gl_(context.use()), id_(texture.id) {
    require(texture.width > 0 && texture.height > 0, "the texture's size must be at least 1 by 1");
    require(gl_.IsTexture(id_) == GL_TRUE, "{} is not the name of a texture", id_);
    gl_.ActiveTexture(GL_TEXTURE0);
    gl_.BindTexture(GL_TEXTURE_2D, id_);
    require(gl_.GetError() == GL_NO_ERROR, "the texture {} is not a GL_TEXTURE_2D", id_);
    GLint width = texture.width;
    GLint height = texture.height;
    if (gl_.GetTexLevelParameteriv != nullptr) {
      gl_.GetTexLevelParameteriv(GL_TEXTURE_2D, 0, GL_TEXTURE_WIDTH, &width);
      gl_.GetTexLevelParameteriv(GL_TEXTURE_2D, 0, GL_TEXTURE_HEIGHT, &height);
    }
    GLint base_level = 0;
    gl_.GetTexParameteriv(GL_TEXTURE_2D, GL_TEXTURE_BASE_LEVEL, &base_level);
    attach(id_);
    GLint type = GL_NONE;
    gl_.GetFramebufferAttachmentParameteriv(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0,
                                            GL_FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE, &type);
    is_renderable_ = gl_.CheckFramebufferStatus(GL_FRAMEBUFFER) == GL_FRAMEBUFFER_COMPLETE;
    gl_.GetError();  // A format that cannot be attached may still be sampled.
    let_go();
    require(base_level == 0, "the texture {} has the base level {}, not 0", id_, base_level);
    require(width == texture.width && height == texture.height,
            "the texture {} is {} by {}, not {} by {}", id_, width, height, texture.width,
            texture.height);
    require(type != GL_INT && type != GL_UNSIGNED_INT, "the texture {} holds integers", id_);
  }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { let_go(); }

  bool is_renderable() const { return is_renderable_; }

  /// On unit 0, under a sampler that needs no mipmaps and no filtering, whatever the texture's own
  /// says.
  void bind(const Object& sampler) const {
    gl_.SamplerParameteri(sampler.id(), GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    gl_.SamplerParameteri(sampler.id(), GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    gl_.BindSampler(0, sampler.id());
    gl_.ActiveTexture(GL_TEXTURE0);
    gl_.BindTexture(GL_TEXTURE_2D, id_);
  }

 private:
  void attach(GLuint id) const {
    gl_.FramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, id, 0);
  }

  void let_go() const {
    attach(0);
    gl_.ActiveTexture(GL_TEXTURE0);
    gl_.BindTexture(GL_TEXTURE_2D, 0);
  }

  const GlApi& gl_;
  GLuint id_;
  bool is_renderable_ = false;
};

Packed read_texture(Workspace& workspace, const GlTexture& texture, int channels) {
  Context& context = workspace.device().context();
  const Borrowed borrowed(context, texture);
  // First, since making a texture binds it.
  Packed image = workspace.allocate({{texture.height, texture.width, channels}},
                                    workspace.wants_half(DType::float32, Role::result));
  const Object sampler(context, Object::Kind::sampler);
  borrowed.bind(sampler);
  Launch(workspace, "from_texture").write(image);
  return image;
}

/// Whether the tensor has an axis of channels. Throws InvalidArgument unless it fits the texture.
bool has_channels(const TensorSpec& spec, const GlTexture& texture) {
  const Shape shape = spec.shape.padded_to(3);
  const std::int64_t pixels = std::int64_t{texture.width} * texture.height;
  const bool with_channels = shape[-3] == texture.height && shape[-2] == texture.width &&
                             shape[-1] >= 1 && shape[-1] <= 4 &&
                             shape.elements() == pixels * shape[-1];
  const bool without =
      shape[-2] == texture.height && shape[-1] == texture.width && shape.elements() == pixels;
  require(spec.dtype == DType::float32 && (with_channels || without),
          "{0} does not fit the texture, which needs float32[{1},{2}] or float32[{1},{2},1 to 4]",
          to_string(spec), texture.height, texture.width);
  return with_channels;
}

}  // namespace

std::shared_ptr<GlDevice> adopt_gl_context() { return join_current_context(true); }
std::shared_ptr<GlDevice> share_gl_context() { return join_current_context(false); }

Tensor from_texture(Place place, const GlTexture& texture, int channels) {
  require(channels >= 1 && channels <= 4, "a texture has 1 to 4 channels, not {}", channels);
  GlEngine& engine = GlEngine::from(*place);
  Handover handover(engine.context());
  Tensor image = engine.handle(read_texture(engine.workspace(), texture, channels));
  handover.end();
  return image;
}

void to_texture(const Tensor& image, const GlTexture& texture) {
  GlEngine& engine = GlEngine::from(image.engine());
  Handover handover(engine.context());
  {
    const Borrowed borrowed(engine.context(), texture);
    require(borrowed.is_renderable(), "this device cannot draw to the format of the texture {}",
            texture.id);
    Launch(engine.workspace(), "to_texture")
        .uniform("u_has_channels", has_channels(image.spec(), texture))
        .input("x", Packed::of(image))
        .paint(texture.id, {0, 0, texture.width, texture.height});
  }
  handover.end();
}

}  // namespace lockstep
