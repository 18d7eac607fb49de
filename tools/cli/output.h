#pragma once

#include "fuzz/campaign/campaign.h"
#include "tools/cli/arguments.h"

namespace lockstep::cli {

/// Colours are for a terminal, and only without NO_COLOR.
fuzz::Paint paint();

/// Throws FileError for a report or a baseline that could not be written, and InvalidArgument for a
/// report that would replace another file of the command. No run's results are lost that way.
void check_outputs(const Arguments& arguments);

/// Writes the file of `--json`, if there is one.
void write_json(const Arguments& arguments, const Value& json);
/// Writes those of `--json`, `--junit` and `--html`. The JSON also gets the members of `more`.
/// False, with a complaint, if some could not be written.
bool write_reports(const Arguments& arguments, const fuzz::Report& report, const Dict& more = {});

/// Prints them to standard error.
void complain(std::span<const std::string> errors);

/// Prints each failure as it comes, and keeps a line of progress if there is a terminal.
void report_to_terminal(fuzz::RunOptions& options);
void end_progress();

/// Prints the summary, writes the reports, and gives the exit status.
ExitStatus conclude(const Arguments& arguments, const fuzz::Report& report, const Dict& more = {});

}  // namespace lockstep::cli
