#pragma once

#include "fuzz/baseline/keeper.h"
#include "tools/cli/arguments.h"

namespace lockstep::cli {

// Each throws InvalidArgument for a value out of range.

/// With `--rtol` and `--atol`.
fuzz::Rules rules_of(const Arguments& arguments);
fuzz::Margins margins_of(const Arguments& arguments);

/// Reads `--baseline`, if there is one, and has the run stop at once if that does not fit it.
std::shared_ptr<fuzz::BaselineKeeper> keep_baseline(
    const Arguments& arguments, fuzz::RunOptions& run,
    const std::function<bool(const std::string& name)>& is_selected);

/// Holds a finished run against that baseline, and against `--known`.
void settle(fuzz::Report& report, const fuzz::RunOptions& run, const fuzz::BaselineKeeper* keeper);

}  // namespace lockstep::cli
