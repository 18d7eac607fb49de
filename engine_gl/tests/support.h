#pragma once

#include "common/tests/support.h"
#include "engine_gl/device/device.h"

namespace lockstep::test {

/// It throws where there is no driver, so that the tests fail and are never skipped.
inline const std::shared_ptr<GlDevice>& shared_device() {
  static const std::shared_ptr<GlDevice> device = open_gl_device();
  return device;
}

class GlTest : public testing::Test {
 protected:
  void configure(const GlOptions& options) { engine = make_gl_engine(shared_device(), options); }
  Tensor count(const Shape& shape) { return engine->upload(counting(shape)); }
  Tensor ones(const Shape& shape) { return engine->upload(filled(shape, 1)); }

  /// The kernel paths taken since the last call, without those that say how a draw was made.
  std::vector<std::string> paths() {
    std::vector<std::string> names;
    for (const auto& [name, count] : engine->take_paths()) {
      if (!name.starts_with("draw.")) names.push_back(name);
    }
    return names;
  }

  std::shared_ptr<Engine> engine = make_gl_engine(shared_device(), {.poison = true});
};

}  // namespace lockstep::test
