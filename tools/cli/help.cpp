#include "tools/cli/help.h"

#include <CLI/App.hpp>
#include <sstream>

#include "common/base/text.h"

namespace lockstep::cli {
namespace {

std::string term_of(const CLI::Option& option) {
  if (option.get_positional()) return option.get_option_text();
  const std::string& value = option.get_option_text();
  return option.get_name() + (value.empty() ? "" : " " + value);
}

std::string usage_of(const CLI::App& line) {
  if (line.get_parent() == nullptr) return "lockstep COMMAND [OPTION...]";
  std::string usage = "lockstep " + line.get_name();
  for (const CLI::Option* option : line.get_options()) {
    if (option->get_positional()) usage += " " + term_of(*option);
  }
  for (const CLI::Option* option : line.get_options()) {
    if (option->get_required() && !option->get_positional()) usage += " " + term_of(*option);
  }
  return usage + " [OPTION...]";
}

std::string command_sections(const CLI::App& program) {
  std::string text;
  std::string group;
  for (const CLI::App* command : program.get_subcommands({})) {
    if (command->get_group().empty()) continue;
    if (std::exchange(group, command->get_group()) != command->get_group())
      text += fmt::format("\n{}:\n", group);
    text += two_columns(command->get_name(), command->get_description(), 13);
  }
  return text;
}

std::string option_sections(const CLI::App& line) {
  std::string text;
  for (const char* title : {heading::arguments, heading::own, heading::engines, heading::model,
                            heading::verdict, heading::drift, heading::output}) {
    std::string rows;
    for (const CLI::Option* option : line.get_options()) {
      if (option->get_group() == title && option != line.get_help_ptr())
        rows += two_columns(term_of(*option), option->get_description(), 26);
    }
    if (!rows.empty()) text += fmt::format("\n{}:\n{}", title, rows);
  }
  return text;
}

}  // namespace

std::string two_columns(const std::string& term, const std::string& text, std::size_t column) {
  constexpr std::size_t width = 100;
  std::string done;
  std::string line = "  " + term;
  const auto end_line = [&] { done += std::exchange(line, "") + "\n"; };
  if (line.size() + 2 > column) end_line();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + 1 + word.size() > width) end_line();
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
  }
  end_line();
  return done;
}

std::string help_of(const CLI::App& line) {
  return fmt::format("{}\n\nUsage: {}\n{}{}\n{}\n", line.get_description(), usage_of(line),
                     command_sections(line), option_sections(line), line.get_footer());
}

}  // namespace lockstep::cli
