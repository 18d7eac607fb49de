#include "engine_gl/device/displays.h"

#include "common/base/text.h"

namespace lockstep::gl {

bool has_extension(EGLDisplay display, std::string_view name) {
  const char* all = egl().QueryString(display, EGL_EXTENSIONS);
  return all != nullptr &&
         fmt::format(" {} ", all).find(fmt::format(" {} ", name)) != std::string::npos;
}

std::vector<EGLDisplay> candidate_displays() {
  std::vector<EGLDisplay> displays;
  const auto get_display =
      extension_function<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT");
  if (has_extension(EGL_NO_DISPLAY, "EGL_EXT_platform_device")) {
    std::array<EGLDeviceEXT, 32> devices{};
    EGLint count = 0;
    extension_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT")(devices.size(),
                                                                        devices.data(), &count);
    for (EGLint i = 0; i < count; ++i) {
      displays.push_back(get_display(EGL_PLATFORM_DEVICE_EXT, devices.at(i), nullptr));
    }
  }
  if (displays.empty()) {
    displays.push_back(has_extension(EGL_NO_DISPLAY, "EGL_MESA_platform_surfaceless")
                           ? get_display(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr)
                           : egl().GetDisplay(EGL_DEFAULT_DISPLAY));
  }
  return displays;
}

}  // namespace lockstep::gl
