#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

#include "common/base/files.h"
#include "common/formats/json.h"
#include "common/formats/other_models.h"

namespace lockstep {
namespace {

constexpr std::size_t max_depth = 64;
constexpr std::int64_t max_bytes = 256 << 20;
constexpr unsigned as_people_write =
    rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag |
    rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag |
    rapidjson::kParseValidateEncodingFlag;

struct Text : rapidjson::MemoryStream {
  using MemoryStream::MemoryStream;

  /// Just inside the outermost bracket.
  const char* opening = nullptr;
};

/// RapidJSON's hook for white space, which here takes in the comments that start with #.
void SkipWhitespace(Text& text) {
  for (rapidjson::SkipWhitespace(text); text.Peek() == '#'; rapidjson::SkipWhitespace(text))
    text.src_ = std::find(text.src_, text.end_, '\n');
}

/// Receives the reader's events.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  explicit Builder(Text& text) : text_(text) {}

  bool Null() { return add({}); }
  bool Bool(bool flag) { return add(flag); }
  bool String(const char* text, std::size_t size, bool /*copy*/) {
    return add(std::string(text, size));
  }
  bool StartObject() { return StartArray(); }
  bool EndArray(std::size_t /*size*/) { return add(close().values); }

  bool RawNumber(const char* text, std::size_t size, bool /*copy*/) {
    const std::string_view word(text, size);
    if (word.find_first_of("NI") != std::string_view::npos) return add(word);
    double number = 0;
    const bool fits = std::from_chars(word.begin(), word.end(), number).ec == std::errc();
    require(fits || word.find('-', 1) != std::string_view::npos, "{} is too large", word);
    return add(word == "-0" ? 0 : number);
  }

  bool StartArray() {
    require(levels_.size() <= max_depth, "the JSON is nested more than {} deep", max_depth);
    if (levels_.size() == 1) text_.opening = text_.src_;
    levels_.emplace_back();
    return true;
  }

  bool Key(const char* text, std::size_t size, bool /*copy*/) {
    const std::string& name = levels_.back().members.emplace_back(std::string(text, size), 0).first;
    require(levels_.back().seen.insert(name).second, "the key {} is used twice in one object",
            quote(name));
    return true;
  }

  bool EndObject(std::size_t /*size*/) { return add(Dict(close().members)); }
  Value take() { return std::move(levels_.front().values.front()); }

 private:
  /// A list or an object.
  struct Level {
    List values;
    std::vector<Dict::Entry> members;
    std::set<std::string> seen;
  };

  bool add(Value value) {
    Level& level = levels_.back();
    (level.members.empty() ? level.values.emplace_back() : level.members.back().second) =
        std::move(value);
    return true;
  }

  Level close() {
    Level level = std::move(levels_.back());
    levels_.pop_back();
    return level;
  }

  Text& text_;
  std::vector<Level> levels_{1};
};

/// The next value, or nothing if only white space and comments are left.
template <unsigned Flags>
std::optional<Value> next_value(Text& text) {
  Builder builder(text);
  const rapidjson::ParseResult parsed = rapidjson::Reader().Parse<Flags>(text, builder);
  // The reader takes a NUL for the end, and would ignore what follows.
  require(text.src_ == text.end_ || text.Peek() != 0, "broken JSON: there is a NUL");
  if (parsed.Code() == rapidjson::kParseErrorDocumentEmpty) return std::nullopt;
  require(!parsed.IsError(), "broken JSON: {}", rapidjson::GetParseError_En(parsed.Code()));
  return builder.take();
}

}  // namespace

std::string decode_text(std::string bytes) {
  rapidjson::MemoryStream stream(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> units(stream);
  if (units.GetType() == rapidjson::kUTF8) {
    bytes.erase(0, units.HasBOM() ? 3 : 0);
  } else {
    rapidjson::StringBuffer text;
    using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
    while (units.Peek() != 0 || units.Tell() < bytes.size())
      require(Transcoder::Transcode(units, text), "the text is broken UTF-16");
    bytes.assign(text.GetString(), text.GetSize());
  }
  for (std::size_t at = 0; (at = bytes.find('\r', at)) != std::string::npos; ++at)
    bytes[at] = bytes[at + 1] == '\n' ? ' ' : '\n';
  return bytes;
}

std::string read_text(const std::string& path) {
  refuse_other_model_formats(path);
  return decode_text(read_file(path, max_bytes));
}

Value parse_json(std::string_view json) {
  Text text(json.data(), json.size());
  std::optional<Value> value;
  try {
    value = next_value<as_people_write>(text);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(
        fmt::format("line {}: {}", 1 + std::count(text.begin_, text.src_, '\n'), error.what()));
  }
  require(value.has_value(), "the file is empty");
  return std::move(*value);
}

void for_each_json_line(std::string_view json, const std::function<void(const JsonLine&)>& visit) {
  Text text(json.data(), json.size());
  JsonLine line;
  for (const char* counted = text.src_; text.src_ != text.end_; line = {line.number}) {
    text.opening = nullptr;
    try {
      auto value = next_value<as_people_write | rapidjson::kParseStopWhenDoneFlag>(text);
      if (!value) return;
      line.value = std::move(*value);
    } catch (const InvalidArgument& error) {
      line.error = error.what();
    }
    const char* start = text.opening != nullptr ? text.opening : text.src_;
    line.number += std::count(std::exchange(counted, start), start, '\n');
    line.spans_lines = std::find(start, text.src_, '\n') != text.src_;
    visit(line);
    if (!line.error.empty()) text.src_ = std::find(start, text.end_, '\n');
  }
}

}  // namespace lockstep
