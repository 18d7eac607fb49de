#pragma once

// The layout of --help, and the help on settings.

#include <string>
#include <string_view>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11 has chosen the name.
class App;
}

namespace lockstep::cli {

namespace heading {
constexpr const char* arguments = "Arguments";
constexpr const char* own = "Options";
constexpr const char* engines = "Engines";
constexpr const char* model = "Inputs of an ONNX model";
constexpr const char* verdict = "What counts as a pass";
constexpr const char* drift = "Drift from a baseline";
constexpr const char* output = "Output";
}  // namespace heading

/// The help of the program or of one command. Its footer holds its examples, and is not wrapped.
std::string help_of(const CLI::App& line);

/// `term`, and then `text` in a column that starts at `column` and wraps at 100 characters.
std::string two_columns(const std::string& term, const std::string& text, std::size_t column);

/// One sentence, or "" for an unknown setting.
std::string_view meaning_of_setting(std::string_view name);

}  // namespace lockstep::cli
