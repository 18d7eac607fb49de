#pragma once

// A baseline's file. docs/baselines.md has the format.

#include "fuzz/record/measured.h"

namespace lockstep::fuzz {

/// Throws InvalidArgument with the key and the cause.
Baseline baseline_from_json(const Value& json);
/// Each throws FileError or InvalidArgument, with the path.
Baseline load_baseline(const std::string& path);
void save_baseline(const std::string& path, Baseline baseline);

}  // namespace lockstep::fuzz
