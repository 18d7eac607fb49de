#include <rapidjson/memorystream.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep {
namespace {

/// RapidJSON's output stream. The writer puts out a comma or a colon only with the value after it,
/// so white space that belongs between the two waits for the next character.
struct SpacedText {
  using Ch = char;

  void Put(char letter) {
    text += letter;
    if (!waiting.empty()) text += std::exchange(waiting, {});
  }
  void Flush() {}

  std::string text;
  std::string waiting;
};

bool is_valid_utf8(const std::string& text) {
  rapidjson::MemoryStream input(text.data(), text.size());
  for (SpacedText copy; input.Tell() < text.size();) {
    if (!rapidjson::UTF8<>::Validate(input, copy)) return false;
  }
  return true;
}

bool is_nested(const Value& value) { return value.is<List>() || value.is<Dict>(); }

/// Chooses the white space, and leaves the syntax to RapidJSON. Its PrettyWriter cannot keep a
/// short object on one line.
class JsonPrinter {
 public:
  /// Without a `line_length`, everything stays on one line.
  explicit JsonPrinter(std::optional<std::size_t> line_length) : line_length_(line_length) {}

  std::string print(const Value& value) && {
    write(value, 0, 0);
    return std::move(out_.text);
  }

 private:
  /// The value starts `key_width` columns after the `indent` of its line.
  void write(const Value& value, std::size_t indent, std::size_t key_width) {
    if (is_nested(value)) {
      write_members(value, indent, needs_lines(value, indent + key_width));
    } else if (value.is<double>()) {
      write_number(value.as_number());
    } else if (value.is<std::string>()) {
      write_string(value.as_string());
    } else if (value.is<bool>()) {
      writer_.Bool(value.as_bool());
    } else {
      writer_.Null();
    }
  }

  bool needs_lines(const Value& value, std::size_t column) const {
    if (!line_length_ || (value.is<List>() && std::ranges::none_of(value.as_list(), is_nested)))
      return false;
    return column + compact_json(value).size() >= *line_length_;
  }

  void write_members(const Value& value, std::size_t indent, bool on_lines) {
    const std::string margin = on_lines ? "\n" + std::string(indent + 2, ' ') : "";
    const std::string after_comma = on_lines ? margin : " ";
    const auto start_member = [&](bool is_first) {
      if (is_first) {
        out_.text += margin;
      } else {
        out_.waiting = after_comma;
      }
    };
    if (value.is<List>()) {
      writer_.StartArray();
      for (const Value& item : value.as_list()) {
        start_member(&item == value.as_list().data());
        write(item, indent + 2, 0);
      }
    } else {
      writer_.StartObject();
      for (const Dict::Entry& member : value.as_dict()) {
        start_member(&member == value.as_dict().begin());
        write_string(member.first);
        out_.waiting = " ";
        write(member.second, indent + 2, on_lines ? compact_json(member.first).size() + 2 : 0);
      }
    }
    if (on_lines) out_.text += "\n" + std::string(indent, ' ');
    value.is<List>() ? writer_.EndArray() : writer_.EndObject();
  }

  void write_string(const std::string& text) {
    const std::string valid = is_valid_utf8(text) ? text : printable(text);
    writer_.String(valid.data(), valid.size());
  }

  /// Stored digests rely on fmt's shortest spelling, where RapidJSON would write 1 as `1.0`.
  void write_number(double number) {
    if (std::isnan(number)) return write_string("NaN");
    if (std::isinf(number)) return write_string(number > 0 ? "Infinity" : "-Infinity");
    const std::string digits =
        number == 0 && std::signbit(number) ? "-0.0" : fmt::format("{}", number);
    writer_.RawValue(digits.data(), digits.size(), rapidjson::kNumberType);
  }

  std::optional<std::size_t> line_length_;
  SpacedText out_;
  rapidjson::Writer<SpacedText> writer_{out_};
};

}  // namespace

std::string compact_json(const Value& value) { return JsonPrinter(std::nullopt).print(value); }

std::string pretty_json(const Value& value, std::size_t line_length) {
  return JsonPrinter(line_length).print(value) + "\n";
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
