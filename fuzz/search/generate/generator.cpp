#include "fuzz/search/generate/generator.h"

#include <ostream>

#include "common/formats/json.h"
#include "fuzz/case/case_files.h"
#include "fuzz/search/generate/case_builder.h"
#include "fuzz/search/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Real sizes take about half of a campaign's time. The periods are primes, so that every shard
/// gets its share.
Scale scale_of(const Aim& aim, std::int64_t index) {
  if (index % 39'989 == 3'000) return Scale::huge;
  if (index % 601 == 300) return Scale::long_axis;
  if (aim.real_period > 0 && (index + 1) % aim.real_period == 0) return Scale::real;
  // Its programs take a driver as long as several hundred usual cases do, so they soon thin out.
  const std::int64_t period = index < 3'000 ? 199 : 1'999;
  if (aim.compiles_all || (aim.has_compiler && index % period == 100)) return Scale::network;
  return aim.has_compiler && index % 13 == 6 ? Scale::quick_network : Scale::usual;
}

}  // namespace

rc::Gen<Case> cases(const Aim& aim, Scale scale) {
  require(!aim.targets.empty(), "there is no op to test");
  return [aim, scale](const rc::Random& random, int /*size*/) {
    return shrinkable_case(CaseBuilder(aim, random).build(scale), *aim.entries);
  };
}

Case generate_case(const Aim& aim, std::int64_t seed, std::int64_t index) {
  const rc::Random::Key key{static_cast<std::uint64_t>(seed), static_cast<std::uint64_t>(index)};
  Case test_case = cases(aim, scale_of(aim, index))(key).value();
  test_case.name = fmt::format("seed {} case {}", seed, index);
  return test_case;
}

void showValue(const Case& test_case, std::ostream& out) {
  out << pretty_json(case_to_json(test_case));
}

}  // namespace lockstep::fuzz
