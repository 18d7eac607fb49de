#include "fuzz/library/fuzz_loop.h"

#include "common/base/numeric.h"
#include "fuzz/case/case_files.h"
#include "fuzz/check/checker.h"
#include "fuzz/generate/generator.h"

namespace lockstep::fuzz {

OpCampaignResult fuzz_cases(const Check& check, const CaseSource& source,
                            const OpCampaign& campaign) {
  // A user who limits the campaign to a few cases needs a quarter of those, and no more.
  const std::int64_t needed = ceil_div(std::min(campaign.cases, 4 * source.enough_cases), 4);
  OpCampaignResult result;
  Stopwatch stopwatch;
  const auto has_time = [&] {
    return stopwatch.seconds() <
           (result.proved >= needed ? campaign.seconds : std::max(3 * campaign.seconds, 10.0));
  };
  std::int64_t ran = 0;
  for (std::int64_t index = campaign.first ? -1 : 0;
       index < campaign.cases && (index <= 0 || has_time()); ++index, ++ran) {
    const Case test_case = index < 0 ? case_from_json(*campaign.first) : source.draw(index);
    const Verdict verdict = check(test_case);
    if (!verdict.findings.empty()) {
      const Seconds limit(std::clamp(campaign.seconds - stopwatch.seconds() - 1, 2.0, 30.0));
      result.failure = source.shrink(test_case, verdict.findings.front(), limit);
      return result;
    }
    if (!verdict.passed()) continue;
    // The first call may load a library or start a compiler, and that time tests nothing.
    if (++result.passed == 1) stopwatch = {};
    result.proved += source.proves(verdict) ? 1 : 0;
  }
  if (result.proved == 0) {
    result.shortfall = fmt::format("no case proved anything, of {} that ran", ran);
  } else if (result.proved == ran && ran < needed) {
    result.shortfall =
        fmt::format("only {} cases ran in the time, and a pass needs {}", ran, needed);
  } else if (result.proved < needed) {
    result.shortfall = fmt::format("only {} of {} cases proved anything, and a pass needs {}",
                                   result.proved, ran, needed);
  }
  return result;
}

OpCampaignResult fuzz_one_op(const Check& check, const GeneratorConfig& config,
                             const OpCampaign& campaign) {
  const CaseSource source{
      [&](std::int64_t index) { return generate_case(config, campaign.seed, index); },
      [&](const Case& test_case, const Finding& finding, Seconds limit) {
        return shrink(check, test_case, confirm(check, test_case, finding).value_or(finding),
                      {.time_limit = limit, .entries = config.entries});
      },
      [&](const Verdict& verdict) {
        return std::ranges::count(verdict.proved, config.targets[0]) > 0;
      },
      // So many cases hold over 100 calls, at many ranks and odd sizes.
      50};
  return fuzz_cases(check, source, campaign);
}

}  // namespace lockstep::fuzz
