#pragma once

#include "common/base/codecs.h"

namespace lockstep::fuzz {

/// The sizes that an engine takes along an axis.
struct SizeRule {
  std::int64_t min = 0;
  std::int64_t max = INT32_MAX;
  std::int64_t multiple_of = 1;

  bool allows(std::int64_t size) const {
    return size >= min && size <= max && size % multiple_of == 0;
  }
  /// One that it allows. Small sizes become small multiples, so that they keep their variety.
  std::int64_t near(std::int64_t size) const;
  /// Those that both allow.
  SizeRule with(const SizeRule& other) const;
  /// `a multiple of 4, up to 512`
  std::string in_words() const;

  LOCKSTEP_FIELDS(min, max, multiple_of)
};

/// From `null` for any size, a number for just that one, or an object. Throws InvalidArgument.
SizeRule size_rule_from(const Value& json);

}  // namespace lockstep::fuzz
