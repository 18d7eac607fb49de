#pragma once

#include <fmt/core.h>

#include <string_view>

#include <lockstep/error.h>

#include "common/base/collect.h"

namespace lockstep {

/// The failing branch of `require`. It is out of line, since each copy would cost build time.
[[noreturn]] void throw_broken_rule(fmt::string_view rule, fmt::format_args args);

/// Throws InvalidArgument, with the rule as its message, unless the rule holds.
template <class... Args>
void require(bool holds, fmt::format_string<Args...> rule, Args&&... args) {
  if (!holds) throw_broken_rule(rule, fmt::make_format_args(args...));
}

template <class Strings>
std::string join(const Strings& parts, std::string_view separator = ", ") {
  std::string joined;
  std::string_view before;
  for (const auto& part : parts) {
    joined.append(before).append(part);
    before = separator;
  }
  return joined;
}

/// `text` with control characters and broken UTF-8 spelt out, so that a terminal only shows it.
std::string printable(std::string_view text);

/// `text` in quotes, printable, and cut short if it is long.
std::string quote(std::string_view text);

/// `text` as one word of a shell command.
std::string shell_word(std::string_view text);

/// Without their line breaks.
std::vector<std::string_view> lines_of(std::string_view text);

/// Whether `pattern` is part of `name`, or a shell pattern that matches all of it.
bool matches_filter(const std::string& name, const std::string& pattern);

/// For reading, and not for reading back: `136,689`, `0.0312`, `1e-12`.
std::string rough_number(double value);

/// `1.5 KiB`
std::string bytes_text(std::int64_t bytes);

/// `unknown op "rleu"; did you mean "relu"?`, or a short list of the names that exist.
std::string unknown_name(std::string_view what, std::string_view name,
                         const std::vector<std::string_view>& known);
std::string unknown_name(std::string_view what, std::string_view name, const auto& items,
                         auto name_of) {
  return unknown_name(what, name, collect<std::string_view>(items, name_of));
}

}  // namespace lockstep
