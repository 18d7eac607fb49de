#include "fuzz/generate/generator.h"

#include <ostream>

#include "common/json/json.h"
#include "common/text.h"
#include "fuzz/case/case_json.h"
#include "fuzz/generate/program_builder.h"
#include "fuzz/shrink/shrinkable.h"

namespace lockstep::fuzz {
namespace {

/// Each takes about a tenth of a campaign's time. The periods are primes, so that every shard gets
/// its share.
Scale scale_of(std::int64_t index) {
  if (index % 39'989 == 3'000) return Scale::huge;
  return index % 601 == 300 ? Scale::long_axis : Scale::usual;
}

}  // namespace

rc::Gen<Case> programs(const Aim& aim, Scale scale) {
  require(!aim.targets.empty(), "there is no op to test");
  return [aim, scale](const rc::Random& random, int /*size*/) {
    return shrinkable_case(ProgramBuilder(aim, random).build(scale), *aim.ops, *aim.references);
  };
}

Case generate_case(const Aim& aim, std::int64_t seed, std::int64_t index) {
  const rc::Random::Key key{static_cast<std::uint64_t>(seed), static_cast<std::uint64_t>(index)};
  Case program = programs(aim, scale_of(index))(key).value();
  program.name = fmt::format("seed {} case {}", seed, index);
  return program;
}

void showValue(const Case& program, std::ostream& out) {
  out << pretty_json(case_to_json(program));
}

}  // namespace lockstep::fuzz
