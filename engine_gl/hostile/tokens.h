#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep::gl {

/// A word of GLSL.
struct Token {
  /// `end` is that of a directive's line, or of the source.
  enum class Kind : std::uint8_t { name, number, symbol, end };

  Kind kind;
  /// The blanks and comments before it.
  std::string_view gap;
  std::string_view text;
};

/// Gaps and texts, joined, give the source back. The last token is an `end`.
std::vector<Token> tokens_of(std::string_view source);

}  // namespace lockstep::gl
