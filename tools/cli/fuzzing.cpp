// The commands of a campaign: fuzz, shrink and merge.

#include <charconv>
#include <random>

#include "common/files.h"
#include "common/text.h"
#include "tools/cli/engines.h"
#include "tools/cli/output.h"
#include "tools/cli/workers.h"

namespace lockstep::cli {
namespace {

constexpr double default_seconds = 30;

/// N/N is 0/N, so that job runners may count from 0 or from 1.
fuzz::Shard shard_from(const std::string& text) {
  fuzz::Shard shard;
  if (text.empty()) return shard;
  const char* end = text.data() + text.size();
  const auto first = std::from_chars(text.data(), end, shard.index);
  const bool has_slash = first.ec == std::errc() && *first.ptr == '/';
  const auto second = std::from_chars(has_slash ? first.ptr + 1 : end, end, shard.count);
  require(second.ec == std::errc() && second.ptr == end && shard.index >= 0 &&
              shard.index <= shard.count && shard.count > 0 && shard.count <= INT32_MAX,
          "--shard takes I/N with I from 0 to N, not {}", quote(text));
  return {shard.index % shard.count, shard.count};
}

fuzz::CampaignOptions campaign_options(const Arguments& arguments) {
  fuzz::CampaignOptions options{
      .plan = {arguments.seed.value_or(std::random_device()() % 1'000'000'000),
               ops_under_test(arguments), settings_of(arguments)},
      .cases = arguments.cases,
      .seconds = arguments.seconds,
      .findings = arguments.findings,
      .shard = shard_from(arguments.shard),
      .folder = arguments.out.empty() ? "findings" : arguments.out,
      .shrink_hardware_hangs = arguments.shrink_hangs};
  require(options.plan.seed >= 0 && options.plan.seed < std::int64_t{1} << 53,
          "--seed must be from 0 to 2^53 - 1");
  require(arguments.seed || arguments.shard.empty(),
          "--shard needs --seed, so that all shards run one campaign");
  require(options.cases.value_or(1) > 0, "--cases must be at least 1");
  require(options.findings.value_or(1) > 0, "--findings must be at least 1");
  require(options.seconds.value_or(1) > 0, "--seconds must be above 0");
  if (!options.cases && !options.seconds) options.seconds = default_seconds;
  return options;
}

}  // namespace

ExitStatus fuzz_command(const Arguments& arguments) {
  const fuzz::CampaignOptions campaign = campaign_options(arguments);
  check_creatable(campaign.folder);
  const fuzz::RunOptions options = run_options(arguments);
  fmt::print("fuzzing with --seed {}\n", campaign.plan.seed);
  std::fflush(stdout);
  return conclude(arguments, run_campaign(campaign, options));
}

ExitStatus shrink_command(const Arguments& arguments) {
  require(arguments.seconds.value_or(1) > 0, "--seconds must be above 0");
  check_writable(arguments.out);
  fuzz::Case program = load_one_case(arguments);
  // In the case itself, the settings can be shrunk too.
  program.config = settings_of(arguments).overlaid(program.config);
  Arguments unset = arguments;
  unset.settings.clear();
  const fuzz::RunOptions options = run_options(unset);

  const std::unique_ptr<fuzz::Worker> worker = options.make_worker();
  fuzz::Report report{worker->engines()};
  const fuzz::Verdict verdict = worker->check(program, report.tally);
  require(!verdict.findings.empty(), "{}: the case {}, so there is nothing to shrink",
          printable(arguments.paths[0]),
          verdict.passed() ? "does not fail" : "is skipped (" + printable(verdict.skipped) + ")");
  const auto shrunk = investigate(*worker, program, verdict.findings[0],
                                  {fuzz::Seconds(arguments.seconds.value_or(60))});
  require(shrunk.has_value(), "{}: the case failed once, but not again",
          printable(arguments.paths[0]));
  save_finding(arguments.out, {shrunk->program}, shrunk->finding, report.engines);

  options.on_failure(report.failures.emplace_back(
      fuzz::Failure{program.name, arguments.out, shrunk->finding, shrunk->program.config,
                    options.replay_of(arguments.out)}));
  fmt::print("{} steps became {}, in {}\n", program.steps.size(), shrunk->program.steps.size(),
             printable(arguments.out));
  write_json(arguments, report_to_json(report));
  return found_fault;
}

ExitStatus merge_command(const Arguments& arguments) {
  settings_of(arguments);
  std::vector<fuzz::Report> reports;
  reports.reserve(arguments.paths.size());
  for (const std::string& path : arguments.paths) reports.push_back(fuzz::load_report(path));
  const fuzz::Report all = merge_reports(reports);
  for (const fuzz::Failure& failure : all.failures) fmt::print("{}", describe(failure, paint()));
  complain(all.errors);
  return conclude(arguments, all);
}

}  // namespace lockstep::cli
