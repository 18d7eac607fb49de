#include "fuzz/generate/generator.h"

#include <rapidcheck/Gen.h>
#include <rapidcheck/shrinkable/Create.h>

#include "common/base/text.h"
#include "fuzz/generate/case_builder.h"

namespace lockstep::fuzz {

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
  return draw_case(seed, index, [&](rc::Random random) {
    const Slot slot = slot_of(config, seed, index);
    const rc::Random values = random.split();
    const auto key = [](auto... words) {
      return rc::Random::Key{static_cast<std::uint64_t>(words)...};
    };
    if (slot.design) random = key(seed, *slot.design, slot.scale, 1);
    return CaseBuilder(config, random, values).build(slot);
  });
}

}  // namespace lockstep::fuzz
