#pragma once

#include <rapidcheck/Gen.h>

#include "fuzz/case/case.h"
#include "fuzz/search/generate/aim.h"

namespace lockstep::fuzz {

/// A RapidCheck generator of cases, with the structural shrinker attached. RapidCheck's size is
/// ignored: what matters here is a shape's relation to the engines' thresholds, not its growth.
rc::Gen<Case> cases(const Aim& aim, Scale scale = Scale::usual);

/// Case `index` of the campaign `seed`. It depends on nothing else but the aim.
Case generate_case(const Aim& aim, std::int64_t seed, std::int64_t index);

/// Makes RapidCheck print a failing case as a case file.
void showValue(const Case& test_case, std::ostream& out);

}  // namespace lockstep::fuzz
