#include <lockstep/allowed.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cstdint>

namespace lockstep::fuzz {
namespace {

/// The largest power of two that is at most abs(value).
double binade(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7ff0000000000000);
}

/// The furthest that rounding takes a value down, for a `direction` of -1, or up.
double rounded_to(FloatFormat format, RoundingRule mode, double value, double direction) {
  const double spacing = spacing_at(value, format);
  const double steps = direction * value / spacing;
  return direction * spacing *
         (mode == RoundingRule::nearest ? std::min(std::ceil(steps), steps + 0.5)
                                        : std::ceil(steps));
}

/// Calls `visit` with each value at which a function of `x` can have an extreme or be special.
void for_each_corner(const Allowed& x, auto visit) {
  if (x.has_range()) visit(x.low);
  if (x.low < x.high || std::signbit(x.low) > std::signbit(x.high)) visit(x.high);
  if (x.low < 0 && x.high >= 0) visit(-0.0);
  if (x.low <= 0 && x.high > 0) visit(0.0);
  if (x.nan) visit(not_a_number);
  if (x.plus_infinity) visit(infinity);
  if (x.minus_infinity) visit(-infinity);
}

Allowed nothing_but(double value) {
  Allowed none(not_a_number);
  none.nan = false;
  none.value = value;
  return none;
}

/// An infinity at the end of a range is approached through every large finite value.
void include_corner(Allowed& result, double corner, bool ends_a_range) {
  result.include(corner);
  if (ends_a_range && std::isinf(corner)) result.include(std::copysign(2.0 * FLT_MAX, corner));
}

Allowed combined(const Allowed& a, const Allowed& b, auto operation) {
  if (a.is_exact() && b.is_exact() && !a.weak && !b.weak) return operation(a.value, b.value);
  Allowed result = nothing_but(operation(a.value, b.value));
  const bool ranged = a.low < a.high || b.low < b.high;
  for_each_corner(a, [&](double x) {
    for_each_corner(b, [&](double y) {
      include_corner(result, operation(x, y), ranged && std::isfinite(x) && std::isfinite(y));
    });
  });
  result.weak = a.weak || b.weak;
  return result;
}

}  // namespace

double spacing_at(double value, FloatFormat format) {
  return std::max(binade(value), smallest_normal(format)) * epsilon_of(format);
}

double ulp(double value) { return std::max<double>(binade(value), FLT_MIN) * epsilon; }

Allowed Allowed::anything(double value) {
  Allowed all = value;
  for (const double end : {-infinity, infinity, not_a_number}) include_corner(all, end, true);
  all.weak = true;
  return all;
}

bool Allowed::accepts(double result) const {
  if (std::isnan(result)) return nan;
  if (std::isinf(result)) return result > 0 ? plus_infinity : minus_infinity;
  return result >= low && result <= high;
}

double Allowed::radius() const {
  return has_range() && std::isfinite(value) ? std::max(high - value, value - low) : 0;
}

void Allowed::include(const Allowed& other) {
  for_each_corner(other, [&](double corner) { include(corner); });
}

Allowed Allowed::widened(double ulps, double absolute) const {
  Allowed wide = *this;
  if (!has_range()) return wide;
  // A relative error cannot change a sign.
  const auto moved = [&](double end, double direction) {
    const double further = end + direction * ulps * ulp(end);
    return end == 0 ? end : std::signbit(further) == std::signbit(end) ? further : 0 * end;
  };
  wide.low = moved(low, -1);
  wide.high = moved(high, 1);
  // From the next power of two on, ULPs are twice as large.
  if (low > 0 && high >= 2 * binade(low)) wide.include(moved(2 * binade(low), -1));
  if (high < 0 && -low >= 2 * binade(high)) wide.include(moved(-2 * binade(high), 1));
  if (absolute > 0) {
    wide.include(low - absolute);
    wide.include(high + absolute);
  }
  if (wide.low > 0 && wide.low < FLT_MIN) wide.low = 0;
  if (wide.high < 0 && wide.high > -FLT_MIN) wide.high = -0.0;
  wide.plus_infinity |= wide.high > FLT_MAX;
  wide.minus_infinity |= wide.low < -FLT_MAX;
  return wide;
}

Allowed Allowed::rounded() const {
  const double size = std::abs(low);
  const bool is_float =
      low == high && size >= FLT_MIN && size <= FLT_MAX && static_cast<float>(low) == low;
  return is_float ? *this : widened(1);
}

Allowed Allowed::stored_as(FloatFormat format, RoundingRule mode) const {
  Allowed stored = *this;
  if (!has_range() || format == FloatFormat::float32) return stored;
  const double largest = largest_finite(format);
  stored.plus_infinity |= high > largest;
  stored.minus_infinity |= low < -largest;
  stored.low = std::min(rounded_to(format, mode, low, -1), largest);
  stored.high = std::max(rounded_to(format, mode, high, 1), -largest);
  const bool may_flush = mode == RoundingRule::any || format != FloatFormat::float16;
  if (may_flush && stored.low < smallest_normal(format) && stored.high > -smallest_normal(format))
    stored.include(0);
  return stored;
}

Allowed mapped(const Allowed& x, const std::function<double(double)>& function) {
  if (x.is_exact() && !x.weak) return function(x.value);
  Allowed result = nothing_but(function(x.value));
  const auto visit = [&](double corner) {
    include_corner(result, function(corner), x.low < x.high && std::isfinite(corner));
  };
  for_each_corner(x, visit);
  for (const double edge : {-1.0, 1.0}) {
    if (x.low < edge && edge < x.high) visit(edge);
  }
  result.weak = x.weak;
  return result;
}

Allowed mapped(const Allowed& a, const Allowed& b, double (*function)(double, double)) {
  return combined(a, b, function);
}

Allowed operator+(const Allowed& a, const Allowed& b) {
  return combined(a, b, std::plus{}).rounded();
}
Allowed operator-(const Allowed& a, const Allowed& b) {
  return combined(a, b, std::minus{}).rounded();
}
Allowed operator*(const Allowed& a, const Allowed& b) {
  return combined(a, b, std::multiplies{}).rounded();
}
Allowed operator/(const Allowed& a, const Allowed& b) {
  return combined(a, b, std::divides{}).widened(division_ulps);
}

Sum Sum::of(double value, double magnitude, double count, bool are_whole, double doubt) {
  Sum sum;
  sum.value_ = value;
  sum.low_ = value - doubt;
  sum.high_ = value + doubt;
  sum.positive_ = (value + magnitude) / 2 + doubt;
  sum.negative_ = (value - magnitude) / 2 - doubt;
  sum.count_ = count;
  sum.whole_ = are_whole && doubt == 0;
  return sum;
}

void Sum::add_range(double low, double high) {
  if (low == 0 && high == 0) return;
  low_ += low;
  high_ += high;
  positive_ += std::max(high, 0.0);
  negative_ += std::min(low, 0.0);
  ++count_;
  whole_ = whole_ && low == high && std::abs(low) < 0x1p24 && low == static_cast<std::int32_t>(low);
}

void Sum::add(double term) {
  if (!std::isfinite(term)) return add(Allowed(term));
  value_ += term;
  add_range(term, term);
}

void Sum::add(const Allowed& term) {
  value_ += term.value;
  may_be_nan_ |= term.nan;
  may_be_plus_infinity_ |= term.plus_infinity;
  may_be_minus_infinity_ |= term.minus_infinity;
  if (term.has_range()) return add_range(term.low, term.high);
  never_finite_ = true;
  never_plus_infinity_ |= !term.plus_infinity;
  never_minus_infinity_ |= !term.minus_infinity;
}

Allowed Sum::total(const Summing& summing) const {
  const FloatFormat format = summing.accumulator;
  const double magnitude = positive_ - negative_;
  const bool exact = whole_ && magnitude * epsilon_of(format) < 2;
  // Each term meets at most K roundings, and each term or partial sum may be flushed to zero.
  const double growth = std::min(std::min(count_, summing.depth) * epsilon_of(format), 100.0);
  const double error =
      exact ? 0 : std::expm1(growth) * magnitude + 2 * count_ * smallest_normal(format);
  const bool above = may_be_plus_infinity_ || positive_ + error > largest_finite(format);
  const bool below = may_be_minus_infinity_ || negative_ - error < -largest_finite(format);

  Allowed result = nothing_but(value_);
  if (!never_finite_) {
    // Rounding cannot give a sum a sign that none of its terms has.
    result.include(negative_ == 0 ? std::max(low_ - error, 0.0) : low_ - error);
    result.include(positive_ == 0 ? std::min(high_ + error, 0.0) : high_ + error);
    result.weak = !exact && error * count_ >= magnitude;
  }
  result.plus_infinity = above && !never_plus_infinity_;
  result.minus_infinity = below && !never_minus_infinity_;
  result.nan = may_be_nan_ || (above && below);
  return result;
}

}  // namespace lockstep::fuzz
