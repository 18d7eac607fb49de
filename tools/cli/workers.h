#pragma once

#include "fuzz/campaign/crew.h"
#include "tools/cli/arguments.h"

namespace lockstep::cli {

/// Workers that are copies of this program, with the engines of the command line. From here on,
/// Ctrl-C ends the run in good order.
fuzz::RunOptions run_options(const Arguments& arguments);

}  // namespace lockstep::cli
