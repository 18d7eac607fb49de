// The commands that judge: fuzz and check.

#include <cstdlib>
#include <random>

#include "common/text.h"
#include "tools/cli/engines.h"
#include "tools/cli/output.h"

namespace lockstep::cli {
namespace {

constexpr double default_seconds = 30;

fuzz::CampaignOptions campaign_options(const Arguments& arguments) {
  fuzz::CampaignOptions options{
      .seed = arguments.seed.value_or(std::random_device()() % 1'000'000'000),
      .cases = arguments.cases,
      .seconds = arguments.seconds,
      .ops = arguments.ops,
      .settings = settings_of(arguments),
      .folder = arguments.out.empty() ? "findings" : arguments.out};
  require(options.seed >= 0 && options.seed < std::int64_t{1} << 53,
          "--seed must be from 0 to 2^53 - 1");
  require(options.cases.value_or(1) > 0, "--cases must be at least 1");
  require(options.seconds.value_or(1) > 0, "--seconds must be above 0");
  if (!options.cases && !options.seconds) options.seconds = default_seconds;
  for (const std::string& name : options.ops) within("--ops", [&] { builtin_ops().at(name); });
  if (options.ops.empty()) {
    for (const Op& op : builtin_ops().all()) options.ops.push_back(op.name);
  }
  return options;
}

}  // namespace

ExitStatus fuzz_command(const Arguments& arguments) {
  const fuzz::CampaignOptions options = campaign_options(arguments);
  // Handing a tiny draw to llvmpipe's threads takes ten times as long as doing it.
  setenv("LP_NUM_THREADS", "0", 0);
  const fuzz::Runners runners = open_runners(arguments);
  fmt::print("fuzzing with --seed {}\n", options.seed);
  std::fflush(stdout);
  return conclude(arguments, run_campaign(runners, options, terminal_listener()));
}

ExitStatus check_command(const Arguments& arguments) {
  settings_of(arguments);
  const fuzz::LoadedCases loaded = load_cases(arguments);
  if (loaded.cases.empty()) {
    write_json(arguments, fuzz::report_to_json({.errors = loaded.errors}));
    return bad_input;
  }
  return conclude(arguments, check_cases(open_runners(arguments), loaded, terminal_listener()));
}

}  // namespace lockstep::cli
