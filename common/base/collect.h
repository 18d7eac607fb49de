#pragma once

#include <functional>
#include <vector>

namespace lockstep {

/// What `function` gives for each of `items`, in order.
template <class T>
std::vector<T> collect(const auto& items, auto function) {
  std::vector<T> all;
  all.reserve(std::size(items));
  for (const auto& item : items) all.emplace_back(std::invoke(function, item));
  return all;
}

/// One table, with what each of `Add` adds. It is never destroyed: a static object may still use
/// it.
template <class Table, auto... Add>
const Table& table_of() {
  static const Table& table = *new auto([] {
    Table all;
    (Add(all), ...);
    return all;
  }());
  return table;
}

}  // namespace lockstep
