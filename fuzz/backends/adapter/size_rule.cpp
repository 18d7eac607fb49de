#include "fuzz/backends/adapter/size_rule.h"

#include <numeric>

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

SizeRule checked(const SizeRule& rule) {
  require(rule.min >= 0 && rule.max <= INT32_MAX && rule.multiple_of >= 1 &&
              rule.multiple_of <= INT32_MAX,
          "sizes must be from 0 to 2^31 - 1, and multiple_of at least 1");
  require(rule.min <= rule.max / rule.multiple_of * rule.multiple_of, "no size is {}",
          rule.in_words());
  return rule;
}

}  // namespace

std::int64_t SizeRule::near(std::int64_t size) const {
  constexpr std::int64_t small = 4;
  const std::int64_t multiples = size < small ? size : ceil_div(size, multiple_of);
  return multiple_of * std::clamp(multiples, ceil_div(min, multiple_of), max / multiple_of);
}

SizeRule SizeRule::with(const SizeRule& other) const {
  return checked({std::max(min, other.min), std::min(max, other.max),
                  std::lcm(multiple_of, other.multiple_of)});
}

std::string SizeRule::in_words() const {
  if (min == max && multiple_of == 1) return std::to_string(min);
  std::vector<std::string> parts;
  if (multiple_of > 1) parts.push_back(fmt::format("a multiple of {}", multiple_of));
  if (min > 0) parts.push_back(fmt::format("at least {}", min));
  if (max < INT32_MAX) parts.push_back(fmt::format("at most {}", max));
  return join(parts, " and ");
}

SizeRule size_rule_from(const Value& json) {
  if (json.is_null()) return {};
  return checked(json.is<Dict>() ? decode<SizeRule>(json)
                                 : SizeRule{json.as_integer(), json.as_integer()});
}

}  // namespace lockstep::fuzz
