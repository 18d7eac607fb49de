#pragma once

// The options of each command. Their help is the reference for what they mean.

#include "tools/cli/commands.h"
#include "tools/cli/help.h"

namespace lockstep::cli {

/// Those that every command takes. They follow the command's own in its help.
void add_common_options(CLI::App& line, Command& command);

void add_options(CLI::App& line, FuzzCommand& command);
void add_options(CLI::App& line, CheckCommand& command);
void add_options(CLI::App& line, AccuracyCommand& command);
void add_options(CLI::App& line, QualifyCommand& command);
void add_options(CLI::App& line, PrecisionCommand& command);
void add_options(CLI::App& line, DiffCommand& command);
void add_options(CLI::App& line, ShrinkCommand& command);
void add_options(CLI::App& line, MergeCommand& command);
void add_options(CLI::App& line, CompareCommand& command);
void add_options(CLI::App& line, RunCommand& command);
void add_options(CLI::App& line, BenchCommand& command);
void add_options(CLI::App& line, TuneCommand& command);
void add_options(CLI::App& line, InfoCommand& command);
void add_options(CLI::App& line, OpsCommand& command);
void add_options(CLI::App& line, WorkerCommand& command);
void add_options(CLI::App& line, ProbeCommand& command);

}  // namespace lockstep::cli
