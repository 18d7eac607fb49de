#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "common/files.h"
#include "common/json/json.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr std::size_t max_depth = 64;
constexpr std::int64_t max_bytes = 256 << 20;
constexpr std::string_view white_space = " \t\r\n";

void append_utf8(std::string& text, char32_t code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> lead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(lead.at(extra) | code >> 6 * extra);
  for (int i = extra; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  require(bytes.size() % 2 == 0, "the UTF-16 text ends in half a character");
  const auto unit = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 2 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

bool is_line_break(char letter) { return letter == '\n' || letter == '\r'; }

std::size_t string_length(std::string_view text) {
  std::size_t end = 1;
  // A quote that is never closed spoils only its own line.
  while (end < text.size() && text[end] != '"' && !is_line_break(text[end]))
    end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// 0 unless a whole comment starts `text`.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//") || text.starts_with('#'))
    return std::min(text.find_first_of("\r\n"), text.size());
  const std::size_t end = text.starts_with("/*") ? text.find("*/", 2) : std::string_view::npos;
  return end == std::string_view::npos ? 0 : end + 2;
}

void drop_trailing_comma(std::string& strict) {
  const std::size_t comma = strict.find_last_not_of(white_space);
  if (comma == 0 || comma == std::string::npos || strict[comma] != ',') return;
  const std::size_t before = strict.find_last_not_of(white_space, comma - 1);
  if (before != std::string::npos && strict[before] != '[' && strict[before] != '{')
    strict[comma] = ' ';
}

/// Strict JSON with the same lines, from text without comments.
std::string strict_json(std::string_view text) {
  constexpr std::array<std::string_view, 3> bare_words{"NaN", "Infinity", "-Infinity"};
  std::string strict;
  strict.reserve(text.size());
  while (!text.empty()) {
    const auto* word =
        std::ranges::find_if(bare_words, [&](auto name) { return text.starts_with(name); });
    std::size_t length = 0;
    if (word != bare_words.end()) {
      length = word->size();
      strict += fmt::format("\"{}\"", *word);
    } else {
      if (text[0] == ']' || text[0] == '}') drop_trailing_comma(strict);
      length = text[0] == '"' ? string_length(text) : 1;
      // The parser would take a NUL for the end of the file, and ignore what follows.
      strict += text[0] == '\0' ? "\x01" : text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return strict;
}

/// Receives nlohmann's SAX events, and builds a Value without recursion.
class Builder {
 public:
  Builder(std::string_view text, std::int64_t first_line) : text_(text), first_line_(first_line) {}

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(std::int64_t number) { return add(number); }
  bool number_unsigned(std::uint64_t number) { return add(number); }
  bool number_float(double number, const std::string& /*text*/) { return add(number); }
  bool string(std::string& text) { return add(std::move(text)); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    Level& level = levels_.back();
    require(level.seen.insert(name).second, "the key {} is used twice in one object", quote(name));
    level.keys.push_back(std::move(name));
    return true;
  }

  bool end_array() { return add(close().values); }

  bool end_object() {
    Level level = close();
    std::vector<Dict::Entry> entries;
    entries.reserve(level.keys.size());
    for (std::size_t i = 0; i < level.keys.size(); ++i) {
      entries.emplace_back(std::move(level.keys[i]), std::move(level.values[i]));
    }
    return add(Dict(std::move(entries)));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& error) const {
    const std::string_view before = text_.substr(0, position > 0 ? position - 1 : 0);
    std::string_view cause = error.what();
    for (const std::string_view preamble : {"] ", " - "}) {
      const std::size_t at = cause.find(preamble);
      if (at != std::string_view::npos) cause.remove_prefix(at + preamble.size());
    }
    throw InvalidArgument(fmt::format("line {}: broken JSON: {}",
                                      first_line_ + std::ranges::count(before, '\n'),
                                      printable(cause.substr(0, 200))));
  }

  Value take() { return std::move(levels_.front().values.front()); }

 private:
  struct Level {
    List values;
    std::vector<std::string> keys;
    std::set<std::string> seen;
  };

  bool add(Value value) {
    levels_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    require(levels_.size() <= max_depth, "the JSON is nested more than {} deep", max_depth);
    levels_.emplace_back();
    return true;
  }

  Level close() {
    Level level = std::move(levels_.back());
    levels_.pop_back();
    return level;
  }

  std::string_view text_;
  std::int64_t first_line_;
  std::vector<Level> levels_{1};
};

}  // namespace

std::string decode_text(std::string bytes) {
  // Without a mark, UTF-16 shows in the zero byte of its first, ASCII, character.
  const bool marked = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  if (marked || (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0))) {
    bytes = from_utf16(bytes, bytes[0] == '\xfe' || bytes[0] == 0);
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return bytes;
}

std::string read_text(const std::string& path) { return decode_text(read_file(path, max_bytes)); }

Value parse_json(std::string_view text, std::int64_t first_line) {
  const std::string strict = strict_json(without_comments(text));
  Builder builder(strict, first_line);
  nlohmann::json::sax_parse(strict, &builder);
  return builder.take();
}

std::string without_comments(std::string_view text) {
  std::string plain(text);
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const std::size_t comment = comment_length(rest);
    if (comment == 0 && rest.starts_with("/*")) break;  // Never closed; the parser says so.
    const std::span blanked = std::span(plain).subspan(at, comment);
    std::ranges::replace_if(blanked, std::not_fn(is_line_break), ' ');
    at += comment > 0 ? comment : rest[0] == '"' ? string_length(rest) : 1;
  }
  return plain;
}

}  // namespace lockstep
