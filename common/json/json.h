#pragma once

#include <string>
#include <string_view>

#include <lockstep/value.h>

namespace lockstep {

/// A file's bytes as UTF-8, without a byte-order mark. Throws InvalidArgument for broken UTF-16.
std::string decode_text(std::string bytes);

/// The text of a JSON file, of at most 256 MiB. Throws FileError, or as `decode_text`.
std::string read_text(const std::string& path);

/// JSON as people write it: comments, trailing commas, and Python's bare NaN and Infinity are
/// accepted. Throws InvalidArgument with the line, counted from `first_line`, and the cause.
Value parse_json(std::string_view text, std::int64_t first_line = 1);

/// With spaces in the place of each comment, and the same lines.
std::string without_comments(std::string_view text);

/// On one line. NaN and the infinities become strings.
std::string compact_json(const Value& value);
/// For people: whatever fits on a line stays on one.
std::string pretty_json(const Value& value, std::size_t line_length = 100);
/// A string as it is, and anything else as JSON.
std::string plain_text(const Value& value);
/// `a=1, b=two`
std::string settings_text(const Dict& settings);

}  // namespace lockstep
