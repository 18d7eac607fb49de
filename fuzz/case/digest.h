#pragma once

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// It goes by values, so it does not matter how a file spells them or orders its keys. Baselines
/// store it, so it must never change.
std::string digest_of(const Case& test_case);
std::string digest_of(std::string_view bytes);

/// With its keys in order.
Dict sorted(const Dict& members);

}  // namespace lockstep::fuzz
