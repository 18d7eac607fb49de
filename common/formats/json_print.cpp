#include <rapidjson/writer.h>

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep {
namespace {

std::string json_string(const std::string& text) {
  using Utf8 = rapidjson::UTF8<>;
  rapidjson::StringBuffer json;
  rapidjson::Writer<decltype(json), Utf8, Utf8, rapidjson::CrtAllocator,
                    rapidjson::kWriteValidateEncodingFlag>
      writer(json);
  // Its check of a character that is cut short reads on.
  const bool is_utf8 = writer.String((text + "   ").c_str(), text.size());
  return is_utf8 ? json.GetString() : json_string(printable(text));
}

std::string json_number(double number) {
  if (std::isnan(number)) return "\"NaN\"";
  if (std::isinf(number)) return number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  if (number == 0 && std::signbit(number)) return "-0.0";
  return fmt::format("{}", number);
}

bool is_nested(const Value& value) { return value.is<List>() || value.is<Dict>(); }

/// The members of a list or an object, each made by `print(member, width of its key)`.
std::vector<std::string> members_of(const Value& value, auto print) {
  std::vector<std::string> members;
  if (value.is<List>()) {
    for (const Value& item : value.as_list()) members.push_back(print(item, 0));
    return members;
  }
  for (const auto& [name, item] : value.as_dict()) {
    const std::string key = json_string(name) + ": ";
    members.push_back(key + print(item, key.size()));
  }
  return members;
}

std::string bracketed(const Value& value, const std::string& inside) {
  return value.is<List>() ? "[" + inside + "]" : "{" + inside + "}";
}

std::string pretty(const Value& value, std::size_t line_length, std::size_t indent,
                   std::size_t key_width) {
  std::string line = compact_json(value);
  const bool flat_list = value.is<List>() && std::ranges::none_of(value.as_list(), is_nested);
  if (!is_nested(value) || flat_list || indent + key_width + line.size() < line_length) return line;
  const auto members = members_of(value, [&](const Value& item, std::size_t width) {
    return pretty(item, line_length, indent + 2, width);
  });
  const std::string margin = "\n" + std::string(indent, ' ');
  return bracketed(value, margin + "  " + join(members, "," + margin + "  ") + margin);
}

}  // namespace

std::string compact_json(const Value& value) {
  if (value.is<double>()) return json_number(value.as_number());
  if (value.is<std::string>()) return json_string(value.as_string());
  if (!is_nested(value)) return value.describe();
  return bracketed(
      value,
      join(members_of(value, [](const Value& item, std::size_t) { return compact_json(item); })));
}

std::string pretty_json(const Value& value, std::size_t line_length) {
  return pretty(value, line_length, 0, 0) + "\n";
}

std::string plain_text(const Value& value) {
  return value.is<std::string>() ? value.as_string() : compact_json(value);
}

std::string settings_text(const Dict& settings) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : settings) parts.push_back(key + "=" + plain_text(value));
  return join(parts);
}

}  // namespace lockstep
