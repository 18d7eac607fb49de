#include <lockstep/fields.h>

#include <algorithm>

#include "common/base/text.h"

namespace lockstep {

std::size_t index_of_name(const Value& value, const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, value.as_string());
  if (found == names.end()) throw InvalidArgument(unknown_name("value", value.as_string(), names));
  return found - names.begin();
}

std::string alternatives(const std::vector<std::string_view>& names) { return join(names, ", "); }

const List& list_of_length(const Value& value, std::size_t length) {
  if (!value.is<List>() || value.as_list().size() != length) {
    throw InvalidArgument(fmt::format("wanted a list of {}, found {}", length, value.describe()));
  }
  return value.as_list();
}

std::vector<std::string_view> field_names(const std::vector<FieldInfo>& fields) {
  std::vector<std::string_view> names(fields.size());
  std::ranges::transform(fields, names.begin(), &FieldInfo::name);
  return names;
}

}  // namespace lockstep
