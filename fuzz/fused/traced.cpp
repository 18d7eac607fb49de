#include "fuzz/fused/traced.h"

#include "common/base/text.h"

namespace lockstep::fuzz {

ElementType element_type_named(std::string_view name) {
  const auto* row = std::ranges::find(element_types, name, &ElementTypeInfo::name);
  if (row == element_types.end())
    throw InvalidArgument(unknown_name("type", name, element_types, &ElementTypeInfo::name));
  return static_cast<ElementType>(row - element_types.begin());
}

std::vector<bool> TracedCall::needed_for(const Dims& wanted) const {
  std::vector<bool> is_needed(values.size());
  for (const std::int64_t position : wanted) is_needed.at(position) = true;
  for (std::size_t position = values.size(); position-- > 0;) {
    for (const std::int64_t operand : values[position].operands) {
      if (is_needed[position] && operand >= 0) is_needed.at(operand) = true;
    }
  }
  return is_needed;
}

}  // namespace lockstep::fuzz
