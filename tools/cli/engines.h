#pragma once

// Where the harness meets the engines.

#include <lockstep/gl.h>

#include "fuzz/case/case_files.h"
#include "fuzz/judge/runner.h"
#include "tools/cli/arguments.h"

namespace lockstep::cli {

/// Those of both engines.
std::vector<FieldInfo> all_settings();
/// Throws InvalidArgument for a key or value that no engine would take.
void check_settings(const Dict& settings);
/// The values of `--set`, checked.
Dict settings_of(const Arguments& arguments);

/// The values of `--engines`, checked, and each once.
std::vector<std::string> engine_names(const Arguments& arguments);
std::shared_ptr<GlDevice> open_device(const Arguments& arguments);
/// Makes engines under `--set`, wherever a case's `config` does not say otherwise.
EngineFactory engine_factory(const Arguments& arguments, const std::string& name);
/// One for each of `--engines`.
fuzz::Runners open_runners(const Arguments& arguments);

/// The values of `--ops`, or else all, that match `--filter`. Throws InvalidArgument if none does.
std::vector<std::string> ops_under_test(const Arguments& arguments);

/// The command that starts this program again, with these arguments.
std::vector<std::string> own_command(const std::vector<std::string>& arguments);
/// Where the qualification suite is installed. Throws FileError.
std::string suite_folder();
fuzz::LoadedCases load_cases(const std::vector<std::string>& paths);
/// Throws FileError or InvalidArgument unless the one path holds just one sound case.
fuzz::Case load_one_case(const Arguments& arguments);

}  // namespace lockstep::cli
