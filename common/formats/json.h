#pragma once

#include <functional>

#include <lockstep/value.h>

namespace lockstep {

/// A file's bytes as UTF-8 with line feeds, and without a byte-order mark. Throws InvalidArgument.
std::string decode_text(std::string bytes);
/// The same, of a file of at most 256 MiB. Throws FileError too.
std::string read_text(const std::string& path);

/// JSON as people write it: comments, trailing commas, and Python's bare NaN and Infinity are
/// accepted. Throws InvalidArgument with the line and the cause.
Value parse_json(std::string_view json);

/// A value in a file that has one a line, or what is wrong there.
struct JsonLine {
  std::int64_t number = 1;
  Value value;
  std::string error;
  bool spans_lines = false;
};
/// A broken value is an error of the line on which it starts. Reading goes on at the next line.
void for_each_json_line(std::string_view json, const std::function<void(const JsonLine&)>& visit);

/// On one line. NaN and the infinities become strings.
std::string compact_json(const Value& value);
/// For people: whatever fits on a line stays on one.
std::string pretty_json(const Value& value, std::size_t line_length = 100);
/// A string as it is, and anything else as JSON.
std::string plain_text(const Value& value);
/// `a=1, b=two`
std::string settings_text(const Dict& settings);

}  // namespace lockstep
