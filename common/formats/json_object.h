#pragma once

#include <algorithm>

#include "common/base/codecs.h"
#include "common/base/text.h"

namespace lockstep {

/// An object with none but the given keys. An explicit null counts as a missing key.
class JsonObject {
 public:
  JsonObject(const Value& json, const std::vector<std::string_view>& keys)
      : members_(json.as_dict()) {
    members_.check_keys("key", keys);
  }

  bool has(std::string_view key) const {
    const Value* member = members_.find(key);
    return member != nullptr && !member->is_null();
  }

  /// `read` of a member that must be there, with its key in any message.
  auto read(std::string_view key, auto read) const {
    const Value& member = members_.at(key);
    return within(key, [&] { return read(member); });
  }

  template <class T>
  T get(std::string_view key) const {
    return read(key, decode<T>);
  }

  template <class T>
  T get(std::string_view key, const T& otherwise) const {
    return has(key) ? get<T>(key) : otherwise;
  }

  /// The one of `keys` that is there.
  std::string_view one_of(const std::vector<std::string_view>& keys) const {
    const auto present = [&](std::string_view key) { return has(key); };
    require(std::ranges::count_if(keys, present) == 1, "exactly one of {} must be given",
            join(keys));
    return *std::ranges::find_if(keys, present);
  }

  /// Calls `visit(name, value)` for each member of the object under `key`, if there is one.
  void for_each_named(std::string_view key, auto visit) const {
    if (!has(key)) return;
    read(key, [&](const Value& json) {
      for (const Dict::Entry& entry : json.as_dict()) {
        within(quote(entry.first), [&] { visit(entry.first, entry.second); });
      }
    });
  }

 private:
  const Dict& members_;
};

}  // namespace lockstep
