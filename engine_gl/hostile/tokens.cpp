#include "engine_gl/hostile/tokens.h"

#include <algorithm>
#include <cctype>
#include <utility>

namespace lockstep::gl {
namespace {

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::size_t gap_length(std::string_view text, bool stops_at_line_end) {
  std::size_t at = 0;
  while (at < text.size()) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("//")) {
      at += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      at += std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    } else if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) {
      at += rest.find('\n') + 1;
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) != 0 &&
               !(rest[0] == '\n' && stops_at_line_end)) {
      ++at;
    } else {
      break;
    }
  }
  return at;
}

std::size_t number_length(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const auto is_exponents_sign = [&](std::size_t at) {
    return !is_hex && (text[at] == '+' || text[at] == '-') && std::tolower(text[at - 1]) == 'e';
  };
  std::size_t at = 1;
  while (at < text.size() && (is_in_word(text[at]) || text[at] == '.' || is_exponents_sign(at)))
    ++at;
  return at;
}

std::pair<Token::Kind, std::size_t> first_word(std::string_view text) {
  using enum Token::Kind;
  if (text.empty()) return {end, 0};
  if (text[0] == '\n') return {end, 1};
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1])))
    return {number, number_length(text)};
  if (is_in_word(text[0])) return {name, std::ranges::find_if_not(text, is_in_word) - text.begin()};
  for (const std::string_view pair : {"++", "--", "+=", "-=", "*=", "/=", "%="}) {
    if (text.starts_with(pair)) return {symbol, 2};
  }
  return {symbol, 1};
}

}  // namespace

std::vector<Token> tokens_of(std::string_view source) {
  std::vector<Token> tokens;
  for (bool in_directive = false; true;) {
    const std::string_view gap = source.substr(0, gap_length(source, in_directive));
    source.remove_prefix(gap.size());
    const auto [kind, length] = first_word(source);
    tokens.push_back({kind, gap, source.substr(0, length)});
    if (source.empty()) return tokens;
    in_directive = source[0] == '#' || (in_directive && kind != Token::Kind::end);
    source.remove_prefix(length);
  }
}

}  // namespace lockstep::gl
