#include "tools/cli/workers.h"

#include <csignal>
#include <cstdlib>

#include "common/text.h"
#include "fuzz/process/remote_worker.h"
#include "tools/cli/engines.h"
#include "tools/cli/output.h"
#include "tools/cli/tolerances.h"

namespace lockstep::cli {
namespace {

// A signal handler can reach nothing else.
std::atomic<bool> interrupted = false;

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = true; };
  // The handler stays, since timeout(1) and job runners send one signal twice.
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

/// The options that choose the engines, their settings and how they are judged.
std::vector<std::string> engine_options(const Arguments& arguments) {
  std::vector<std::string> words;
  const auto repeat = [&](const char* option, const std::vector<std::string>& values) {
    for (const std::string& value : values) words.push_back(option + value);
  };
  repeat("--engines=", arguments.engines);
  repeat("--set=", arguments.settings);
  repeat("--rtol=", arguments.rtol);
  repeat("--atol=", arguments.atol);
  if (!arguments.device.empty()) words.push_back("--device=" + arguments.device);
  if (arguments.require_hardware) words.emplace_back("--require-hardware");
  return words;
}

}  // namespace

fuzz::RunOptions run_options(const Arguments& arguments) {
  rules_of(arguments);
  require(arguments.jobs.value_or(1) >= 1 && arguments.jobs <= 1024,
          "--jobs must be from 1 to 1024");
  require(arguments.timeout > 0, "--timeout must be above 0");
  catch_interrupts();
  // A case makes thousands of small allocations, and a driver's programs fragment the heap.
  setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=4000", 0);

  fuzz::RemoteOptions remote{own_command({"worker"}), fuzz::Seconds(arguments.timeout),
                             &interrupted};
  fuzz::RunOptions options{.jobs = arguments.jobs.value_or(0),
                           .settings = settings_of(arguments),
                           .interrupted = &interrupted};
  for (const std::string& word : engine_options(arguments)) {
    remote.command.push_back(word);
    options.replay_options += " " + fuzz::shell_word(word);
  }
  options.make_worker = [remote] { return fuzz::make_remote_worker(remote); };
  if (!arguments.known.empty()) options.known = fuzz::load_known_faults(arguments.known);
  report_to_terminal(options);
  return options;
}

ExitStatus worker_command(const Arguments& arguments) {
  // Handing a tiny draw to llvmpipe's threads takes ten times as long as doing it, and the other
  // cores have workers of their own.
  setenv("LP_NUM_THREADS", "0", 0);
  fuzz::serve([&] { return open_runners(arguments); }, rules_of(arguments));
  return held;
}

}  // namespace lockstep::cli
