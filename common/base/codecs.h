#pragma once

// Codecs for what files are made of: maps, and structs that declare their `fields`.

#include <map>

#include <lockstep/fields.h>

#include "common/base/collect.h"

namespace lockstep {

template <>
struct Codec<Dict> {
  static Dict decode(const Value& value) { return value.as_dict(); }
  static Value encode(const Dict& members) { return members; }
};

template <class T>
struct Codec<std::map<std::string, T, std::less<>>> {
  using Map = std::map<std::string, T, std::less<>>;

  static Map decode(const Value& value) {
    Map map;
    for (const auto& [key, item] : value.as_dict()) map.emplace(key, Codec<T>::decode(item));
    return map;
  }
  static Value encode(const Map& map) {
    std::vector<Dict::Entry> entries;
    entries.reserve(map.size());
    for (const auto& [key, item] : map) entries.emplace_back(key, Codec<T>::encode(item));
    return Dict(std::move(entries));
  }
};

template <class T>
concept HasFields = requires(T whole) { T::fields(whole, [](auto&&...) {}); };

/// Unlike `parse_fields`, this refuses an unknown key, so that a misspelt one cannot pass for one
/// that was left out. Unlike `print_fields`, it writes every member.
template <HasFields T>
struct Codec<T> {
  static void add_keys(std::vector<std::string_view>& keys) {
    const T blank{};
    T::fields(blank, [&](std::string_view key, const auto&, bool = false) { keys.push_back(key); });
  }
  static T decode(const Value& value) {
    value.as_dict().check_keys("key", table_of<std::vector<std::string_view>, add_keys>());
    return parse_fields<T>(value.as_dict());
  }
  static Value encode(const T& whole) {
    Dict members;
    T::fields(whole, [&]<class Member>(std::string_view name, const Member& member, bool = false) {
      members.set(name, Codec<Member>::encode(member));
    });
    return members;
  }
};

/// The member `key` of a file says what it is, and in which format. Throws InvalidArgument unless
/// that is `format`.
void check_format(const Value& json, std::string_view key, std::string_view what, int format);
/// The same, and gives the file's other members.
Dict contents_of(const Value& json, std::string_view key, std::string_view what, int format);

template <class T>
Value encode(const T& item) {
  return Codec<T>::encode(item);
}

template <class T>
T decode(const Value& value) {
  return Codec<T>::decode(value);
}

}  // namespace lockstep
