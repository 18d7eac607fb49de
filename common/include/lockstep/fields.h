#pragma once

// A struct of attributes or settings lists its members once:
//
//   static void fields(auto& self, auto field) { field("axis", self.axis, required); }
//
// That one declaration parses, prints and documents it.

#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <lockstep/dtype.h>
#include <lockstep/error.h>
#include <lockstep/value.h>

/// Declares `fields`, where each member has a default and its name is its key.
#define LOCKSTEP_FIELDS(...)                                                             \
  auto tied() { return std::tie(__VA_ARGS__); }                                          \
  auto tied() const { return std::tie(__VA_ARGS__); }                                    \
  static void fields(auto& self, auto field) {                                           \
    std::string_view names = #__VA_ARGS__;                                               \
    std::apply([&](auto&... each) { (field(::lockstep::take_name(names), each), ...); }, \
               self.tied());                                                             \
  }

namespace lockstep {

/// Takes the first off `a, b, c`.
std::string_view take_name(std::string_view& names);

/// The third argument of `field`, for a member that has no default.
inline constexpr bool required = true;

/// Converts between a member's type and a Value.
template <class T>
struct Codec;

template <>
struct Codec<bool> {
  static bool decode(const Value& value) { return value.as_bool(); }
  static Value encode(bool flag) { return flag; }
  static std::string type() { return "bool"; }
};

template <>
struct Codec<std::int64_t> {
  static std::int64_t decode(const Value& value) { return value.as_integer(); }
  static Value encode(std::int64_t number) { return number; }
  static std::string type() { return "int"; }
};

template <>
struct Codec<double> {
  static double decode(const Value& value) { return value.as_number(); }
  static Value encode(double number) { return number; }
  static std::string type() { return "number"; }
};

template <>
struct Codec<std::string> {
  static std::string decode(const Value& value) { return value.as_string(); }
  static Value encode(const std::string& text) { return text; }
  static std::string type() { return "string"; }
};

/// The position of a string among `names`. Throws InvalidArgument, with a suggestion.
std::size_t index_of_name(const Value& value, const std::vector<std::string_view>& names);
/// The names with commas between.
std::string alternatives(const std::vector<std::string_view>& names);
/// Throws InvalidArgument unless `value` is a list of `length`.
const List& list_of_length(const Value& value, std::size_t length);

template <NamedEnum E>
struct Codec<E> {
  static std::vector<std::string_view> names() {
    constexpr auto all = enum_names(E{});
    return {all.begin(), all.end()};
  }
  static E decode(const Value& value) { return static_cast<E>(index_of_name(value, names())); }
  static Value encode(E choice) { return name_of(choice); }
  static std::string type() { return alternatives(names()); }
};

template <class T>
struct Codec<std::optional<T>> {
  static std::optional<T> decode(const Value& value) {
    return value.is_null() ? std::nullopt : std::optional<T>(Codec<T>::decode(value));
  }
  static Value encode(const std::optional<T>& item) {
    return item ? Codec<T>::encode(*item) : Value();
  }
  static std::string type() { return Codec<T>::type(); }
};

template <class T>
struct Codec<std::vector<T>> {
  static std::vector<T> decode(const Value& value) {
    std::vector<T> items;
    for (const Value& item : value.as_list()) items.push_back(Codec<T>::decode(item));
    return items;
  }
  static Value encode(const std::vector<T>& items) {
    List list;
    for (const T& item : items) list.push_back(Codec<T>::encode(item));
    return list;
  }
  static std::string type() { return "[" + Codec<T>::type() + ", ...]"; }
};

template <std::size_t N>
struct Codec<std::array<std::int64_t, N>> {
  static std::array<std::int64_t, N> decode(const Value& value) {
    const List& list = list_of_length(value, N);
    std::array<std::int64_t, N> items{};
    for (std::size_t i = 0; i < N; ++i) items[i] = list[i].as_integer();
    return items;
  }
  static Value encode(const std::array<std::int64_t, N>& items) { return Value::list_of(items); }
  static std::string type() { return "[" + std::to_string(N) + " ints]"; }
};

/// Throws the error again, with `place` in front of its message.
[[noreturn]] void throw_within(std::string_view place, const InvalidArgument& error);

/// Runs `read`, and puts `place` in front of the message of an InvalidArgument from it.
template <class Read>
decltype(auto) within(std::string_view place, Read&& read) {
  try {
    return read();
  } catch (const InvalidArgument& error) {
    throw_within(place, error);
  }
}

/// The members named in `given`, and defaults for the rest. Other keys are not looked at.
template <class Struct>
Struct parse_fields(const Dict& given) {
  Struct parsed{};
  Struct::fields(parsed, [&]<class T>(std::string_view name, T& member, bool needed = false) {
    if (const Value* value = needed ? &given.at(name) : given.find(name)) {
      member = within(name, [&] { return Codec<T>::decode(*value); });
    }
  });
  return parsed;
}

/// One member of a struct, for documentation and for checking keys.
struct FieldInfo {
  std::string_view name;
  std::string type;
  /// Empty if the member is required.
  std::optional<Value> default_value;
};

/// Adds a member to `all`. It is out of line, since a copy for each member would cost build time.
void add_field(std::vector<FieldInfo>& all, std::string_view name, std::string type, Value initial,
               bool needed);

/// The members of a struct, in the order of its `fields`.
template <class Struct>
const std::vector<FieldInfo>& describe_fields() {
  // Never destroyed, since a static object may run ops as it goes.
  static const std::vector<FieldInfo>& described = *new auto([] {
    std::vector<FieldInfo> all;
    const Struct defaults{};
    Struct::fields(defaults, [&]<class T>(std::string_view name, const T& member,
                                          bool needed = false) {
      add_field(all, name, Codec<T>::type(), needed ? Value() : Codec<T>::encode(member), needed);
    });
    return all;
  }());
  return described;
}

/// Just their names.
std::vector<std::string_view> field_names(const std::vector<FieldInfo>& fields);

/// The members that differ from their defaults.
template <class Struct>
Dict print_fields(const Struct& source) {
  Dict printed;
  auto info = describe_fields<Struct>().begin();
  Struct::fields(source, [&]<class T>(std::string_view name, const T& member, bool = false) {
    Value value = Codec<T>::encode(member);
    if ((info++)->default_value != value) printed.set(name, std::move(value));
  });
  return printed;
}

}  // namespace lockstep
