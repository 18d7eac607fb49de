#pragma once

#include <rapidcheck/Random.h>

#include <initializer_list>
#include <iterator>
#include <vector>

namespace lockstep::fuzz {

/// Choices from RapidCheck's generator. They are its only source, so a case follows from its seed.
/// Draw in separate statements, or within braces: the order of a call's arguments is unspecified.
class Rng {
 public:
  explicit Rng(const rc::Random& random) : random_(random) {}

  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low +
           static_cast<std::int64_t>(random_.next() % static_cast<std::uint64_t>(high - low + 1));
  }
  double unit() { return static_cast<double>(random_.next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }
  bool coin() { return chance(0.5); }

  template <class Range>
  auto pick(const Range& choices) {
    return *std::next(std::begin(choices), between(0, std::ssize(choices) - 1));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// An index, with a chance in proportion to its weight.
  int weighted(const std::vector<double>& weights) {
    double total = 0;
    for (const double weight : weights) total += weight;
    double rest = unit() * total;
    int index = 0;
    while (index + 1 < std::ssize(weights) && (rest -= weights[index]) >= 0) ++index;
    return index;
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[between(0, i)]);
  }

 private:
  rc::Random random_;
};

}  // namespace lockstep::fuzz
