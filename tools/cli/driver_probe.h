#pragma once

#include "engine_gl/probe/probe.h"

namespace lockstep::cli {

struct DriverFacts {
  std::vector<gl::BuiltinError> builtins;
  std::vector<gl::TrapResult> traps;
};

/// Probes the GL driver in other processes, since a trap may be a crash. Throws DeviceError.
DriverFacts probe_driver(const std::string& device);

}  // namespace lockstep::cli
