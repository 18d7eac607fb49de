#pragma once

#include <string>
#include <string_view>

#include <lockstep/value.h>

namespace lockstep::fuzz {

/// A file's bytes as UTF-8, without a byte-order mark. Throws InvalidArgument for broken UTF-16.
std::string decode_text(std::string bytes);

/// JSON as people write it: comments, trailing commas, and Python's bare NaN and Infinity are
/// accepted. Throws InvalidArgument with the line, counted from `first_line`, and the cause.
Value parse_json(std::string_view text, std::int64_t first_line = 1);

/// Whether there is nothing but white space and comments.
bool is_blank_json(std::string_view text);

/// On one line. NaN and the infinities become strings.
std::string compact_json(const Value& value);
/// For people: whatever fits on a line stays on one.
std::string pretty_json(const Value& value);

}  // namespace lockstep::fuzz
