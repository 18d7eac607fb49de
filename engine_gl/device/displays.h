#pragma once

#include <string_view>

#include "engine_gl/device/api.h"

namespace lockstep::gl {

/// The displays worth trying: one for each EGL device, or else the platform's own. None of them
/// needs a window system.
std::vector<EGLDisplay> candidate_displays();

bool has_extension(EGLDisplay display, std::string_view name);

template <class Function>
Function extension_function(const char* name) {
  return reinterpret_cast<Function>(egl().GetProcAddress(name));
}

}  // namespace lockstep::gl
