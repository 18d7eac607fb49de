#pragma once

#include "fuzz/case/case.h"
#include "fuzz/generate/config.h"

namespace lockstep::fuzz {

/// Case `index` of the campaign `seed`, which `build` makes from RapidCheck's random numbers.
Case draw_case(std::int64_t seed, std::int64_t index,
               const std::function<Case(const rc::Random&)>& build);

/// A case with steps. It depends on nothing but the arguments.
Case generate_case(const GeneratorConfig& config, std::int64_t seed, std::int64_t index);

}  // namespace lockstep::fuzz
