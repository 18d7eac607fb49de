#pragma once

#include "fuzz/campaign/campaign.h"
#include "tools/cli/arguments.h"

namespace lockstep::cli {

/// Writes the file of `--json`, if there is one.
void write_json(const Arguments& arguments, const Value& json);

/// Prints each failure as it comes, and keeps a line of progress if there is a terminal.
void report_to_terminal(fuzz::RunOptions& options);

/// Prints the summary, writes the JSON, and gives the exit status.
ExitStatus conclude(const Arguments& arguments, const fuzz::Report& report);

}  // namespace lockstep::cli
