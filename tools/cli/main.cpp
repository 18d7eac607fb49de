#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "common/text.h"
#include "tools/cli/output.h"

namespace lockstep::cli {
namespace {

using Command = ExitStatus (*)(const Arguments&);

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "lockstep " LOCKSTEP_VERSION);
    app_.require_subcommand(0, 1);

    CLI::App& fuzz = add("fuzz", "Generate cases, check them, and shrink what fails", fuzz_command);
    add_engines(fuzz);
    fuzz.add_option("--seed", arguments_.seed, "The campaign's seed (default: a new one)");
    fuzz.add_option("--cases", arguments_.cases, "Stop after this many cases");
    fuzz.add_option("--seconds", arguments_.seconds,
                    "Stop after this long (default: 30, without --cases)");
    add_list(fuzz, "--ops", arguments_.ops, "The ops under test, as a,b (default: all)")
        ->delimiter(',');
    fuzz.add_option("--out", arguments_.out, "The folder for findings (default: findings)");
    fuzz.add_option("--findings", arguments_.findings, "Stop after this many distinct findings");
    fuzz.add_option("--shard", arguments_.shard, "Run only part I of N of the campaign, as I/N");
    fuzz.add_flag("--shrink-hangs", arguments_.shrink_hangs, "Shrink a hang even on a real GPU");
    add_crew(fuzz);

    CLI::App& check = add("check", "Check case files, and folders of them", check_command);
    add_engines(check);
    check.add_option("PATH", arguments_.paths,
                     "A .json or .jsonl file, or a folder (default: the qualification suite)");
    add_crew(check);
    add_baseline(check);

    CLI::App& accuracy =
        add("accuracy", "Measure the error of each op, and of the driver's own functions",
            accuracy_command);
    add_engines(accuracy);
    add_crew(accuracy);
    add_baseline(accuracy);

    CLI::App& diff = add("diff", "Compare two baselines or reports", diff_command);
    diff.add_option("FILE", arguments_.paths, "The earlier file, and the later one")
        ->required()
        ->expected(2);
    add_margins(diff);

    CLI::App& shrink = add("shrink", "Reduce a failing case", shrink_command);
    add_engines(shrink);
    shrink.add_option("CASE", arguments_.paths, "A file with one case")->required()->expected(1);
    shrink.add_option("--out", arguments_.out, "The file for the smaller case")->required();
    shrink.add_option("--seconds", arguments_.seconds, "Stop after this long (default: 60)");

    CLI::App& merge = add("merge", "Join the JSON reports of a campaign's shards", merge_command);
    merge.add_option("REPORT", arguments_.paths, "A file from fuzz --json")->required();
    add_reports(merge);

    // Only lockstep itself starts these, and an empty group keeps them out of the help.
    add_engines(*add("worker", "", worker_command).group(""));
    add("probe", "", probe_command).group("")->add_option("--first", arguments_.first_trap);

    CLI::App& run = add("run", "Run one case on one engine, and save its results", run_command);
    run.add_option("CASE", arguments_.paths, "A file with one case")->required()->expected(1);
    add_list(run, "--engine", arguments_.engines, "cpu, gl or exec:COMMAND")->required();
    run.add_option("--out", arguments_.out, "The folder for the .npy files")->required();

    CLI::App& bench = add("bench", "Time the standard workloads", bench_command);
    add_list(bench, "--engines", arguments_.engines, "The engines to time (default: cpu,gl)");
    bench.add_option("WORKLOAD", arguments_.workloads, "A workload's name (default: all)");
    bench.add_option("--seconds", arguments_.seconds, "How long to repeat each (default: 1)");
    bench.add_option("--scale", arguments_.scale,
                     "Makes the first axis of each so many times longer");

    add("info", "Show the devices, their limits and the settings", info_command);
    add("ops", "List the ops and their attributes", ops_command)
        .add_flag("--markdown", arguments_.markdown, "Print the table of docs/ops.md");
  }

  ExitStatus run(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return held;
    } catch (const CLI::ParseError& error) {
      throw InvalidArgument(printable(error.what()) + "; see lockstep --help");
    }
    if (chosen_ == nullptr) {
      fmt::print(stderr, "{}", app_.help());
      return bad_input;
    }
    check_outputs(arguments_);
    try {
      return chosen_(arguments_);
    } catch (const std::exception& error) {
      // Or CI would publish the reports of an earlier run, which may have passed.
      if (app_.get_subcommands().front()->get_option_no_throw("--junit") != nullptr)
        write_reports(arguments_, {.errors = {error.what()}});
      throw;
    }
  }

 private:
  /// An option that may be repeated, and takes one word each time.
  static CLI::Option* add_list(CLI::App& command, const char* name,
                               std::vector<std::string>& values, const char* help) {
    return command.add_option(name, values, help)->allow_extra_args(false);
  }

  /// A variable that is not set must not turn the option off.
  static CLI::Option* add_file(CLI::App& command, const char* name, std::string& path,
                               const char* help) {
    return command.add_option(name, path, help)->check([](const std::string& given) {
      return std::string(given.empty() ? "the file's name is empty" : "");
    });
  }

  CLI::App& add(const char* name, const char* help, Command function) {
    CLI::App& command = *app_.add_subcommand(name, help);
    command.callback([this, function] { chosen_ = function; });
    add_list(command, "--set", arguments_.settings,
             "An engine setting, as KEY=VALUE; `info` lists them");
    add_file(command, "--json", arguments_.json, "Also write the result to this file, as JSON");
    command.add_option("--device", arguments_.device, "A GL device's index, or part of its name");
    command.add_flag("--require-hardware", arguments_.require_hardware,
                     "Refuse a software renderer");
    return command;
  }

  void add_engines(CLI::App& command) {
    add_list(command, "--engines", arguments_.engines,
             "The engines to test: cpu, gl or exec:COMMAND (default: cpu,gl)");
    command.add_option("--timeout", arguments_.timeout,
                       "The seconds after which a step is a hang (default: 120)");
    add_list(command, "--rtol", arguments_.rtol,
             "The relative difference allowed between engines, as NUMBER or OP=NUMBER");
    add_list(command, "--atol", arguments_.atol, "The absolute difference, in the same way");
  }

  void add_crew(CLI::App& command) {
    command.add_option("--jobs", arguments_.jobs,
                       "Worker processes (default: one for each core, or one on a real GPU)");
    add_file(command, "--known", arguments_.known,
             "A list of accepted findings, or an earlier report");
    command.add_option(
        "--filter", arguments_.filter,
        "Only the cases (for check) or ops whose name has this text, or fits this pattern");
    add_reports(command);
  }

  void add_reports(CLI::App& command) {
    add_file(command, "--junit", arguments_.junit, "Also write the report as JUnit XML");
    add_file(command, "--html", arguments_.html, "Also write the report as one HTML page");
  }

  void add_baseline(CLI::App& command) {
    CLI::Option* baseline = add_file(command, "--baseline", arguments_.baseline,
                                     "Fail where error or memory has grown since this file");
    command
        .add_flag("--update-baseline", arguments_.update_baseline, "Record this run in that file")
        ->needs(baseline);
    command
        .add_flag("--across-devices", arguments_.across_devices,
                  "Take a baseline of another device")
        ->needs(baseline);
    for (CLI::Option* margin : add_margins(command)) margin->needs(baseline);
  }

  std::array<CLI::Option*, 3> add_margins(CLI::App& command) {
    return {command.add_option("--margin", arguments_.margin,
                               "The share by which an error may grow (default: 0.25)"),
            command.add_option("--memory-margin", arguments_.memory_margin,
                               "The share by which peak memory may grow (default: 0.1)"),
            command.add_option("--free-ulps", arguments_.free_ulps,
                               "An error of up to so many ULP is never drift (default: 0.5)")};
  }

  CLI::App app_{"Differential testing of tensor engines, with a float64 referee", "lockstep"};
  Arguments arguments_;
  Command chosen_ = nullptr;
};

int fail(const char* message, ExitStatus status) {
  std::fprintf(stderr, "lockstep: %s\n", message);
  return status;
}

}  // namespace
}  // namespace lockstep::cli

int main(int count, char** words) {
  using namespace lockstep;
  try {
    return cli::CommandLine().run(count, words);
  } catch (const DeviceError& error) {
    return cli::fail(error.what(), cli::engine_down);
  } catch (const Unsupported& error) {
    return cli::fail(error.what(), cli::engine_down);
  } catch (const std::bad_alloc&) {
    return cli::fail("the input needs more memory than there is", cli::bad_input);
  } catch (const std::exception& error) {
    return cli::fail(error.what(), cli::bad_input);
  }
}
