#include <algorithm>

#include "common/base/text.h"
#include "engine_gl/device/device.h"
#include "engine_gl/device/displays.h"

namespace lockstep {
namespace {

using Devices = std::vector<std::shared_ptr<GlDevice>>;

/// Opens one device after another, until `enough` is true of one or all are open.
Devices open_devices(auto enough) {
  Devices devices;
  std::vector<std::string> failures;
  for (EGLDisplay display : gl::candidate_displays()) {
    try {
      devices.push_back(std::make_shared<GlDevice>(gl::Origin{display}, std::ssize(devices)));
      if (enough(devices.back()->info())) break;
    } catch (const DeviceError& error) {
      failures.emplace_back(error.what());
    }
  }
  if (devices.empty()) {
    throw DeviceError(
        fmt::format("no OpenGL ES 3 device: {}; install an EGL driver (on Debian, libegl-mesa0 and "
                    "libgl1-mesa-dri give a software one), or use only the cpu engine",
                    join(failures, "; ")));
  }
  return devices;
}

bool is_named(const GlDeviceInfo& device, const std::string& name) {
  if (name.find_first_not_of("0123456789") == std::string::npos) {
    return name == std::to_string(device.index);
  }
  return mentions(device.renderer, name);
}

}  // namespace

std::vector<GlDeviceInfo> list_gl_devices() {
  std::vector<GlDeviceInfo> all;
  for (const auto& device : open_devices([](const auto&) { return false; })) {
    all.push_back(device->info());
  }
  return all;
}

std::shared_ptr<GlDevice> open_gl_device(const GlDeviceChoice& choice) {
  constexpr std::string_view hostile = "hostile:";
  if ((choice.name + ":").starts_with(hostile)) {
    const std::string name = choice.name.substr(std::min(hostile.size(), choice.name.size()));
    const std::shared_ptr<GlDevice> plain = open_gl_device({name, choice.require_hardware});
    return std::make_shared<GlDevice>(plain->context().origin(), plain->info().index, true);
  }
  const auto wanted = [&](const GlDeviceInfo& device) {
    return choice.name.empty() ? device.hardware : is_named(device, choice.name);
  };
  const Devices devices = open_devices(wanted);
  const bool found = wanted(devices.back()->info());
  if (!found && !choice.name.empty()) {
    std::vector<std::string> names;
    for (const auto& device : devices) {
      names.push_back(fmt::format("{}: {}", device->info().index, device->info().renderer));
    }
    throw DeviceError(
        fmt::format("no GL device matches {}; choose one of these by its index or name: {}",
                    quote(choice.name), join(names, "; ")));
  }
  const auto& device = found ? devices.back() : devices.front();
  if (choice.require_hardware && !device->info().hardware) {
    throw DeviceError(
        fmt::format("hardware is required, but {} is a software renderer; install the GPU's EGL "
                    "driver, or accept software",
                    device->info().renderer));
  }
  return device;
}

}  // namespace lockstep
