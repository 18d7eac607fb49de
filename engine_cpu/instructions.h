#pragma once

#include <lockstep/cpu.h>

#include "engine_cpu/vector/routines.h"

namespace lockstep::cpu {

/// Those that the build has and the processor runs, the widest last.
std::vector<Instructions> usable_instructions();

/// The routines for the widest usable instructions, up to `most`.
const Routines& routines_for(Instructions most);

/// Whether the processor runs `multiply_bytes_by_dots` of these routines.
bool has_dot_products(const Routines& routines);

}  // namespace lockstep::cpu
