#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lockstep::cli {

enum ExitStatus : std::uint8_t { held = 0, found_fault = 1, bad_input = 2, engine_down = 3 };

/// The command line. docs/commands.md says which command takes what.
struct Arguments {
  std::vector<std::string> engines;
  std::vector<std::string> settings;
  std::string json;
  std::string device;
  bool require_hardware = false;

  std::vector<std::string> paths;
  std::string out;
  std::vector<std::string> workloads;
  std::int64_t scale = 1;
  bool markdown = false;

  std::optional<std::int64_t> seed;
  std::optional<std::int64_t> cases;
  std::optional<double> seconds;
  std::optional<std::int64_t> findings;
  std::vector<std::string> ops;
  std::string shard;
  bool shrink_hangs = false;

  std::optional<int> jobs;
  double timeout = 120;
  std::string known;
  std::string filter;
  std::string junit;
  std::string html;
  std::vector<std::string> rtol;
  std::vector<std::string> atol;

  std::string baseline;
  bool update_baseline = false;
  bool across_devices = false;
  std::optional<double> margin;
  std::optional<double> memory_margin;
  std::optional<double> free_ulps;

  /// Where `probe` starts.
  std::size_t first_trap = 0;
};

// Each command throws InvalidArgument or FileError for bad input, and DeviceError or Unsupported
// if an engine cannot start.
ExitStatus fuzz_command(const Arguments& arguments);
ExitStatus check_command(const Arguments& arguments);
ExitStatus accuracy_command(const Arguments& arguments);
ExitStatus diff_command(const Arguments& arguments);
ExitStatus probe_command(const Arguments& arguments);
ExitStatus shrink_command(const Arguments& arguments);
ExitStatus merge_command(const Arguments& arguments);
ExitStatus worker_command(const Arguments& arguments);
ExitStatus bench_command(const Arguments& arguments);
ExitStatus run_command(const Arguments& arguments);
ExitStatus info_command(const Arguments& arguments);
ExitStatus ops_command(const Arguments& arguments);

}  // namespace lockstep::cli
