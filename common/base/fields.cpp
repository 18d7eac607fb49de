#include <lockstep/fields.h>

#include <algorithm>

#include "common/base/codecs.h"
#include "common/base/text.h"

namespace lockstep {

std::string_view take_name(std::string_view& names) {
  const std::string_view first = names.substr(0, names.find(','));
  names.remove_prefix(std::min(names.find_first_not_of(", ", first.size()), names.size()));
  return first;
}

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

void throw_within(std::string_view place, const InvalidArgument& error) {
  throw InvalidArgument(fmt::format("{}: {}", place, error.what()));
}

void add_field(std::vector<FieldInfo>& all, std::string_view name, std::string type, Value initial,
               bool needed) {
  all.push_back({name, std::move(type)});
  if (!needed) all.back().default_value = std::move(initial);
}

std::vector<std::string_view> field_names(const std::vector<FieldInfo>& fields) {
  return collect<std::string_view>(fields, &FieldInfo::name);
}

void check_format(const Value& json, std::string_view key, std::string_view what, int format) {
  const Value* stated = json.is<Dict>() ? json.as_dict().find(key) : nullptr;
  require(stated != nullptr, R"(this is not a {}: it has no "{}": {})", what, key, format);
  require(*stated == Value(format), "the {} format is {}, but this program reads format {}", what,
          stated->describe(), format);
}

Dict contents_of(const Value& json, std::string_view key, std::string_view what, int format) {
  check_format(json, key, what, format);
  Dict contents = json.as_dict();
  contents.erase(key);
  return contents;
}

}  // namespace lockstep
