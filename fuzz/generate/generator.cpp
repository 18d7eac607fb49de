#include "fuzz/generate/generator.h"

#include <rapidcheck/Gen.h>
#include <rapidcheck/shrinkable/Create.h>

#include "common/base/text.h"
#include "fuzz/generate/case_builder.h"

namespace lockstep::fuzz {
namespace {

/// Real sizes take about half of a campaign's time. The periods are primes, so that every shard
/// gets its share.
Scale scale_of(const GeneratorConfig& config, std::int64_t index) {
  if (index % 39'989 == 3'000) return Scale::huge;
  if (index % 601 == 300) return Scale::long_axis;
  if (config.real_period > 0 && (index + 1) % config.real_period == 0) return Scale::real;
  // Its programs take a driver as long as several hundred usual cases do, so they soon thin out.
  const std::int64_t period = index < 3'000 ? 199 : 1'999;
  if (config.compiles_all || (config.has_compiler && index % period == 100)) return Scale::network;
  return config.has_compiler && index % 13 == 6 ? Scale::quick_network : Scale::usual;
}

}  // namespace

Case draw_case(std::int64_t seed, std::int64_t index,
               const std::function<Case(const rc::Random&)>& build) {
  // RapidCheck's size is ignored: what matters is a shape's relation to the engines' thresholds.
  const rc::Gen<Case> cases = [&](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::just(build(random));
  };
  Case test_case =
      cases(rc::Random::Key{static_cast<std::uint64_t>(seed), static_cast<std::uint64_t>(index)})
          .value();
  test_case.name = fmt::format("seed {} case {}", seed, index);
  return test_case;
}

Case generate_case(const GeneratorConfig& config, std::int64_t seed, std::int64_t index) {
  require(!config.targets.empty(), "there is no op to test");
  return draw_case(seed, index, [&](const rc::Random& random) {
    return CaseBuilder(config, random).build(scale_of(config, index));
  });
}

}  // namespace lockstep::fuzz
