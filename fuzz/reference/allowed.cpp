#include <lockstep/allowed.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cstdint>

namespace lockstep::fuzz {
namespace {

/// The furthest that rounding takes a value down, for a `direction` of -1, or up.
double rounded_to(FloatFormat format, RoundingRule mode, double value, double direction) {
  const double spacing = spacing_at(value, format);
  const double steps = direction * value / spacing;
  // There are at most 2^24 steps, so this is `ceil`, without its call.
  const auto whole = static_cast<double>(static_cast<std::int32_t>(steps));
  const double above = std::copysign(whole + static_cast<double>(whole < steps), steps);
  return direction * spacing *
         (mode == RoundingRule::nearest ? std::min(above, steps + 0.5) : above);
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

bool is_just_a_range(const Allowed& x) { return x.is_finite() && x.has_range(); }

[[gnu::noinline]] Allowed combined(const Allowed& a, const Allowed& b, auto operation) {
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

/// The same as `combined`, for arithmetic that has no pole within the ranges. Where the result is
/// finite and ends on no zero, whose sign would matter, the ends of the ranges alone decide it.
Allowed at_ends(const Allowed& a, const Allowed& b, auto operation) {
  if (!is_just_a_range(a) || !is_just_a_range(b)) return combined(a, b, operation);
  const std::array ends{operation(a.low, b.low), operation(a.low, b.high), operation(a.high, b.low),
                        operation(a.high, b.high)};
  Allowed result = 0;
  result.value = operation(a.value, b.value);
  result.low = std::min(std::min(ends[0], ends[1]), std::min(ends[2], ends[3]));
  result.high = std::max(std::max(ends[0], ends[1]), std::max(ends[2], ends[3]));
  result.weak = a.weak || b.weak;
  const bool is_decided =
      result.low != 0 && result.high != 0 && std::isfinite(result.high - result.low);
  return is_decided ? result : combined(a, b, operation);
}

/// `Allowed::widened`, for any range.
[[gnu::noinline]] Allowed widened_anywhere(const Allowed& x, double ulps, double absolute) {
  Allowed wide = x;
  if (!x.has_range()) return wide;
  // A relative error cannot change a sign.
  const auto moved = [&](double end, double direction) {
    const double further = end + direction * ulps * ulp(end);
    return end == 0 ? end : std::signbit(further) == std::signbit(end) ? further : 0 * end;
  };
  wide.low = moved(x.low, -1);
  wide.high = moved(x.high, 1);
  // From the next power of two on, ULPs are twice as large.
  if (x.low > 0 && x.high >= 2 * binade(x.low)) wide.include(moved(2 * binade(x.low), -1));
  if (x.high < 0 && -x.low >= 2 * binade(x.high)) wide.include(moved(-2 * binade(x.high), 1));
  if (absolute > 0) {
    wide.include(x.low - absolute);
    wide.include(x.high + absolute);
  }
  if (wide.low > 0 && wide.low < FLT_MIN) wide.low = 0;
  if (wide.high < 0 && wide.high > -FLT_MIN) wide.high = -0.0;
  wide.plus_infinity |= wide.high > FLT_MAX;
  wide.minus_infinity |= wide.low < -FLT_MAX;
  return wide;
}

}  // namespace

Allowed Allowed::anything(double value) {
  Allowed all = value;
  for (const double end : {-infinity, infinity, not_a_number}) include_corner(all, end, true);
  all.weak = true;
  return all;
}

void Allowed::include(const Allowed& other) {
  for_each_corner(other, [&](double corner) { include(corner); });
}

Allowed Allowed::widened(double ulps, double absolute) const {
  // Most ranges lie within one binade, far from overflow and underflow, and need no test of sign.
  const auto sign_and_exponent = [](double x) { return std::bit_cast<std::uint64_t>(x) >> 52; };
  const double scale = binade(low);
  if (sign_and_exponent(low) != sign_and_exponent(high) || !has_range() || absolute > 0 ||
      !(scale >= 0x1p-120 && scale <= 0x1p120 && ulps <= 0x1p20))
    return widened_anywhere(*this, ulps, absolute);
  Allowed wide = *this;
  wide.low -= ulps * (scale * epsilon);
  wide.high += ulps * (scale * epsilon);
  return wide;
}

Allowed Allowed::rounded() const {
  const double size = std::abs(low);
  const bool is_float = low == high && (size >= FLT_MIN || size == 0) && size <= FLT_MAX &&
                        static_cast<float>(low) == low;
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

[[gnu::flatten]] Allowed operator+(const Allowed& a, const Allowed& b) {
  return at_ends(a, b, std::plus{}).rounded();
}
[[gnu::flatten]] Allowed operator-(const Allowed& a, const Allowed& b) {
  return at_ends(a, b, std::minus{}).rounded();
}
[[gnu::flatten]] Allowed operator*(const Allowed& a, const Allowed& b) {
  return at_ends(a, b, std::multiplies{}).rounded();
}
[[gnu::flatten]] Allowed operator/(const Allowed& a, const Allowed& b) {
  const bool has_pole = b.low <= 0 && b.high >= 0;
  return (has_pole ? combined(a, b, std::divides{}) : at_ends(a, b, std::divides{}))
      .widened(division_ulps);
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
  // Below 2^-18, this series is `expm1` to the last bit.
  const double share =
      growth < 0x1p-18 ? growth + growth * growth * (0.5 + growth / 6) : std::expm1(growth);
  const double error = exact ? 0 : share * magnitude + 2 * count_ * smallest_normal(format);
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
