#include "fuzz/reference/shape_rng.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lockstep::fuzz {

Dims in_order(std::int64_t count) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void ShapeRng::aim_at(const std::vector<Threshold>& thresholds) {
  is_real_ = false;
  thresholds_.clear();
  threshold_weights_.clear();
  for (const Threshold& threshold : thresholds) {
    thresholds_.push_back(threshold.size);
    // Long axes cost more, so they come up less often.
    threshold_weights_.push_back(1 / std::sqrt(1000.0 + static_cast<double>(threshold.size)));
  }
}

void ShapeRng::begin(const Op& op, const std::optional<TensorSpec>& existing,
                     std::int64_t max_elements) {
  op_ = &op;
  existing_ =
      existing && std::ranges::count(op.dtypes, existing->dtype) > 0 ? existing : std::nullopt;
  max_elements_ = max_elements;
}

std::int64_t ShapeRng::real_size(std::int64_t most) {
  constexpr double least = 12;
  const double size = least * std::pow(std::max(static_cast<double>(most) / least, 1.0), unit());
  std::int64_t multiple = pick({1, 1, 1, 4, 8, 16, 32, 64, 128, 128});
  while (static_cast<double>(multiple) > 1.5 * size) multiple /= 2;
  return std::llround(size / static_cast<double>(multiple)) * multiple + pick({0, 0, 0, -1, 1});
}

std::int64_t ShapeRng::batch() {
  if (is_real_) return chance(0.4) ? real_size(256) : positive(3);
  return std::min<std::int64_t>(size(), 3);
}

std::int64_t ShapeRng::size() {
  if (is_real_) return chance(0.15) ? positive(3) : real_size(chance(0.12) ? max_elements_ : 512);
  if (chance(0.015)) return 0;
  return chance(0.02) ? between(10, 33) : positive();
}

std::int64_t ShapeRng::positive(std::int64_t most) {
  static const std::vector<double> weights{22, 22, 22, 12, 10, 4, 4, 2, 2};
  return weighted(weights) % std::max<std::int64_t>(most, 1) + 1;
}

std::int64_t ShapeRng::edge(std::int64_t most) {
  if (is_real_) return std::min(size(), most);
  if (thresholds_.empty()) return size();
  // An unrolled loop has a tail for each remainder, and no engine declares those.
  if (const std::int64_t any = between(17, 96); any <= std::min(most, max_elements_) && chance(0.2))
    return any;
  const std::int64_t threshold = thresholds_[weighted(threshold_weights_)];
  if (threshold > std::min(most, max_elements_)) return size();
  // Whether a test is > or >=, only +1 is sure to be on the far side.
  return std::max<std::int64_t>(threshold + pick({-1, 0, 1, 1}), 0);
}

Shape ShapeRng::shape(int min_rank, int max_rank) {
  std::vector<double> rank_weights{3, 16, 28, 24, 16, 7, 6};
  rank_weights.resize(max_rank + 1);
  std::fill_n(rank_weights.begin(), min_rank, 0);
  Dims sizes(weighted(rank_weights));
  for (std::int64_t& each : sizes) each = size();
  if (sizes.empty()) return {};
  // A few rows as long as a vocabulary.
  if (is_real_ && chance(0.03)) {
    for (std::int64_t& each : sizes) each = positive(2);
    const std::int64_t length = between(max_elements_ / 4, max_elements_) / Shape(sizes).elements();
    sizes[coin() ? std::ssize(sizes) - 1 : between(0, std::ssize(sizes) - 1)] *= length;
  }
  if (is_real_) return sizes;
  // Tiles have edges in two directions at once.
  if (sizes.size() >= 2 && chance(0.04)) {
    for (std::int64_t& each : sizes) each = positive(2);
    for (const int back : {1, 2}) sizes[sizes.size() - back] = coin() ? edge(40) : between(10, 35);
    if (Shape(sizes).elements() <= max_elements_) return sizes;
  }

  // The long axis, if there is one, keeps its size; the others give way to keep the case quick.
  const std::int64_t long_axis = chance(0.12) ? between(0, std::ssize(sizes) - 1) : -1;
  const std::int64_t length = long_axis < 0 ? 1 : edge();
  if (long_axis >= 0) sizes[long_axis] = 1;
  const std::int64_t room =
      std::min(std::max<std::int64_t>(400 / std::max<std::int64_t>(length, 1), 3),
               std::max<std::int64_t>(max_elements_ / std::max<std::int64_t>(length, 1), 1));
  while (Shape(sizes).elements() > room) {
    std::int64_t& shrunk = sizes[between(0, std::ssize(sizes) - 1)];
    shrunk = (shrunk + 1) / 2;
  }
  if (long_axis >= 0) sizes[long_axis] = length;
  return sizes;
}

DType ShapeRng::dtype() { return coin() ? op_->dtypes.front() : pick(op_->dtypes); }

std::optional<TensorSpec> ShapeRng::existing(int min_rank, int max_rank) const {
  const bool fits =
      existing_ && existing_->shape.rank() >= min_rank && existing_->shape.rank() <= max_rank;
  return fits ? existing_ : std::nullopt;
}

TensorSpec ShapeRng::subject(int min_rank, int max_rank) {
  if (const auto offered = existing(min_rank, max_rank)) return *offered;
  return {shape(min_rank, max_rank), dtype()};
}

Shape ShapeRng::within(const Shape& shape) {
  Dims sizes(shape.begin() + (coin() ? 0 : between(0, shape.rank())), shape.end());
  if (chance(0.6)) {
    for (std::int64_t& each : sizes) each = chance(0.4) ? 1 : each;
  }
  return sizes;
}

Shape ShapeRng::partner(const Shape& shape, int max_rank) {
  Dims sizes = within(shape).dims();
  if (chance(0.6)) return sizes;
  if (std::ssize(sizes) == shape.rank() && shape.rank() < max_rank && coin())
    sizes.insert(sizes.begin(), 1);
  const Shape padded = shape.padded_to(max_rank);
  for (int back = 1; back <= std::ssize(sizes); ++back) {
    if (padded[-back] == 1 && chance(0.7)) sizes[sizes.size() - back] = size();
  }
  return sizes;
}

Shape ShapeRng::reshaped(const Shape& shape) {
  std::int64_t rest = shape.elements();
  Dims sizes(between(rest == 1 ? 0 : 1, chance(0.7) ? 3 : Shape::max_rank), 1);
  if (sizes.empty()) return {};
  const auto any_size = [&]() -> std::int64_t& { return sizes[between(0, std::ssize(sizes) - 1)]; };
  if (rest == 0) {
    for (std::int64_t& each : sizes) each = size();
    any_size() = 0;
    return sizes;
  }
  // Keeping the last axis is what makes most views free.
  if (shape.rank() > 0 && sizes.size() > 1 && chance(0.3)) {
    const std::int64_t columns = shape[-1];
    Dims rows = reshaped({rest / columns}).dims();
    if (rows.size() < Shape::max_rank) {
      rows.push_back(columns);
      return rows;
    }
  }
  for (std::int64_t factor = 2; factor * factor <= rest; ++factor) {
    for (; rest % factor == 0; rest /= factor) any_size() *= factor;
  }
  any_size() *= rest;
  return sizes;
}

double ShapeRng::number(DType dtype) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (dtype == DType::boolean) return coin() ? 1 : 0;
  if (chance(0.5)) return static_cast<double>(between(-3, 3));
  if (dtype == DType::int32)
    return pick<double>({INT32_MIN, INT32_MAX, 0x1p24 + 1, -0x1p24 - 1, 7});
  return chance(0.8) ? pick({0.1, -0.3, 1.5, -2.5})
                     : pick<double>({infinite, -infinite, 1e39, NAN, 7e4, 1e-30});
}

std::optional<Dims> ShapeRng::axes(int rank) {
  if (chance(0.2)) return std::nullopt;
  Dims chosen = permutation(rank);
  chosen.resize(rank > 0 && chance(0.4) ? 1 : between(0, rank));
  return chosen;
}

Dims ShapeRng::permutation(int rank) {
  Dims order = in_order(rank);
  shuffle(order);
  for (std::int64_t& each : order) each = spelling(each, rank);
  return order;
}

}  // namespace lockstep::fuzz
