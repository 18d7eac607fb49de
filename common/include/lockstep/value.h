#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace lockstep {

class Value;
/// A JSON array.
using List = std::vector<Value>;

/// Named values, in the order given: an op's attributes, an engine's settings, a JSON object.
class Dict {
 public:
  using Entry = std::pair<std::string, Value>;

  Dict();
  Dict(std::initializer_list<Entry> entries);
  explicit Dict(std::vector<Entry> entries);
  Dict(const Dict&);
  Dict(Dict&&) noexcept;
  Dict& operator=(const Dict&);
  Dict& operator=(Dict&&) noexcept;
  ~Dict();

  /// Null if there is no such key.
  const Value* find(std::string_view key) const;
  /// Throws InvalidArgument if there is no such key.
  const Value& at(std::string_view key) const;
  /// Adds an entry at the end, or replaces one in its place.
  void set(std::string_view key, Value value);
  /// It does nothing if there is no such key.
  void erase(std::string_view key);
  /// These entries, with those of `other` added or put in their place.
  Dict overlaid(const Dict& other) const;
  /// Throws InvalidArgument, with a suggestion, for a key not in `known`. `what` names a key.
  void check_keys(std::string_view what, const std::vector<std::string_view>& known) const;

  bool empty() const;
  const Entry* begin() const;
  const Entry* end() const;
  bool operator==(const Dict& other) const;

 private:
  std::vector<Entry> entries_;
};

/// An untyped value with JSON's data model, plus NaN and the infinities.
class Value {
 public:
  Value();
  Value(bool flag);
  Value(double number);
  template <std::integral Integer>
  Value(Integer number) : Value(static_cast<double>(number)) {}
  Value(std::string text);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(List list);
  Value(Dict dict);
  // Out of line: inlining a recursive variant's members costs every user seconds of build time.
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  /// A list with one value for each item of a range.
  template <class Range>
  static Value list_of(const Range& items) {
    return List(items.begin(), items.end());
  }

  bool is_null() const { return std::holds_alternative<std::monostate>(data_); }
  /// `T` is bool, double, std::string, List or Dict.
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(data_);
  }

  // Each of these throws InvalidArgument, saying what it wanted and what it found.

  /// Also takes 0 and 1.
  bool as_bool() const;
  /// Also takes "NaN", "Infinity" and "-Infinity".
  double as_number() const;
  /// Takes any whole number, and saturates at 2^53.
  std::int64_t as_integer() const;
  const std::string& as_string() const;
  const List& as_list() const;
  const Dict& as_dict() const;

  /// A short description for messages.
  std::string describe() const;
  bool operator==(const Value& other) const;

 private:
  std::variant<std::monostate, bool, double, std::string, List, Dict> data_;
};

}  // namespace lockstep
