#pragma once

#include "fuzz/judge/heat_map.h"

namespace lockstep::fuzz {

/// A figure for each window, with the wrong elements over the grid of 2x2 texels, and a key.
std::string heat_map_html(const HeatMap& map);

}  // namespace lockstep::fuzz
