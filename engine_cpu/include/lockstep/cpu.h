#pragma once

#include <memory>

#include <lockstep/engine.h>

namespace lockstep {

/// An engine that computes with Eigen.
std::shared_ptr<Engine> make_cpu_engine();

}  // namespace lockstep
