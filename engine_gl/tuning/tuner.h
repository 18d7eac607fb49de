#pragma once

#include <lockstep/gl_tuning.h>

#include "engine_gl/tape.h"

namespace lockstep::gl {

/// Searches on the engine's device for as long as the plan's options say, and adds to `tunings`.
TuningReport tune(GlEngine& engine, const GraphPlan& plan, const Tape::Kernel& kernel,
                  Tunings& tunings);

}  // namespace lockstep::gl
