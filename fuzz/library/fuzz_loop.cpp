#include "fuzz/library/fuzz_loop.h"

#include "common/base/numeric.h"
#include "fuzz/case/case_files.h"
#include "fuzz/check/checker.h"
#include "fuzz/generate/generator.h"

namespace lockstep::fuzz {

OpCampaignResult fuzz_one_op(const Check& check, const GeneratorConfig& config,
                             const OpCampaign& campaign) {
  // So many cases hold over 100 calls, at many ranks and odd sizes. A user who limits the campaign
  // to a few cases needs a quarter of those, and no more.
  constexpr std::int64_t enough_cases = 50;
  const std::int64_t needed = ceil_div(std::min(campaign.cases, 4 * enough_cases), 4);
  OpCampaignResult result;
  Stopwatch stopwatch;
  const auto has_time = [&] {
    return stopwatch.seconds() <
           (result.proved >= needed ? campaign.seconds : std::max(3 * campaign.seconds, 10.0));
  };
  std::int64_t ran = 0;
  for (std::int64_t index = campaign.first ? -1 : 0;
       index < campaign.cases && (index <= 0 || has_time()); ++index, ++ran) {
    const Case test_case =
        index < 0 ? case_from_json(*campaign.first) : generate_case(config, campaign.seed, index);
    const Verdict verdict = check(test_case);
    if (!verdict.findings.empty()) {
      const Finding& finding = verdict.findings.front();
      const Seconds limit(std::clamp(campaign.seconds - stopwatch.seconds() - 1, 2.0, 30.0));
      result.failure =
          shrink(check, test_case, confirm(check, test_case, finding).value_or(finding),
                 {.time_limit = limit, .entries = config.entries});
      return result;
    }
    if (!verdict.passed()) continue;
    // The first call may load a library or start a compiler, and that time tests nothing.
    if (++result.passed == 1) stopwatch = {};
    result.proved += std::ranges::count(verdict.proved, config.targets[0]) > 0 ? 1 : 0;
  }
  if (result.proved == 0) {
    result.shortfall = fmt::format("no case proved anything, of {} that ran", ran);
  } else if (result.proved < needed) {
    result.shortfall = fmt::format("only {} of {} cases proved anything, and a pass needs {}",
                                   result.proved, ran, needed);
  }
  return result;
}

}  // namespace lockstep::fuzz
