#pragma once

// Interval arithmetic for float32 computations. Every bound in the reference is derived here from
// the rounding of single operations; none is tuned to an engine.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

#include <lockstep/arithmetic.h>

namespace lockstep::fuzz {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
/// The relative error of one operation. A whole ULP, since GLSL leaves the rounding mode open.
constexpr double epsilon = 0x1p-23;
/// What GLSL ES grants a division.
constexpr double division_ulps = 2.5;
/// What lockstep promises of any other function.
constexpr double function_ulps = 16;

/// The largest power of two that is at most abs(value).
inline double binade(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7ff0000000000000);
}
/// The distance between the values of a format near `value`.
inline double spacing_at(double value, FloatFormat format) {
  return std::max(binade(value), smallest_normal(format)) * epsilon_of(format);
}
/// The same between floats.
inline double ulp(double value) { return spacing_at(value, FloatFormat::float32); }

/// The results that a correct engine may give for one element: a range, and special values.
struct Allowed {
  /// Just this value.
  Allowed(double exact) : value(exact), low(exact), high(exact) {
    if (std::isfinite(exact)) return;
    low = infinity;
    high = -infinity;
    include(exact);
  }

  /// For what cannot be told: every value, beside the true one.
  static Allowed anything(double value);

  /// Whether only the true result is allowed, down to the sign of a zero.
  bool is_exact() const {
    if (!has_range()) return nan + plus_infinity + minus_infinity == 1 && accepts(value);
    return low == value && high == value && std::signbit(low) == std::signbit(high) && is_finite();
  }
  /// Whether neither NaN nor an infinity is allowed.
  bool is_finite() const { return !nan && !plus_infinity && !minus_infinity; }
  /// Whether any finite result is allowed.
  bool has_range() const { return low <= high; }
  /// Whether an engine may give this.
  bool accepts(double result) const {
    if (std::isnan(result)) return nan;
    if (std::isinf(result)) return result > 0 ? plus_infinity : minus_infinity;
    return result >= low && result <= high;
  }
  /// The furthest that a finite result may lie from `value`.
  double radius() const {
    return has_range() && std::isfinite(value) ? std::max(high - value, value - low) : 0;
  }

  /// Also allows `result`.
  void include(double result) {
    if (std::isfinite(result)) {
      low = std::min(low, result);
      high = std::max(high, result);
    } else {
      (std::isnan(result) ? nan : result > 0 ? plus_infinity : minus_infinity) = true;
    }
  }
  void include(const Allowed& other);

  /// With the error of an operation. What may then have underflowed may be zero, and what may have
  /// overflowed may be infinite. The range itself is kept, as a fused operation would keep it.
  Allowed widened(double ulps, double absolute = 0) const;
  /// With the rounding of +, - or *, which is none if the result is a float.
  Allowed rounded() const;
  /// Once stored in a narrower format.
  Allowed stored_as(FloatFormat format, RoundingRule mode = RoundingRule::any) const;

  /// The true result.
  double value;
  double low;
  double high;
  bool nan = false;
  bool plus_infinity = false;
  bool minus_infinity = false;
  /// Set if the range is so wide that a plain bug, such as a dropped term, would fit.
  bool weak = false;
};

/// The exact image under a function that is monotonic between -1, 0 and 1, and beyond them.
Allowed mapped(const Allowed& x, const std::function<double(double)>& function);
/// The same for a function of two, which is monotonic in each on either side of zero.
Allowed mapped(const Allowed& a, const Allowed& b, double (*function)(double, double));

// Each has the error of that operation in float32.
Allowed operator+(const Allowed& a, const Allowed& b);
Allowed operator-(const Allowed& a, const Allowed& b);
Allowed operator*(const Allowed& a, const Allowed& b);
Allowed operator/(const Allowed& a, const Allowed& b);

/// How an engine adds.
struct Summing {
  FloatFormat accumulator = FloatFormat::float32;
  /// The most roundings that a term meets.
  double depth = infinity;

  bool operator==(const Summing&) const = default;
};

/// A sum in any order. It is exact if the terms are whole and sum(abs(terms)) < 2^24; otherwise K
/// terms other than zero may be off by about K * epsilon * sum(abs(terms)).
class Sum {
 public:
  /// Of `count` finite terms other than zero, from their sum and that of their magnitudes.
  /// `doubt` is how far the terms may be off, all together.
  static Sum of(double value, double magnitude, double count, bool are_whole, double doubt = 0);

  /// An operand, or the exact product of two.
  void add(double term);
  void add(const Allowed& term);
  void add_all(const auto& terms) {
    for (const auto& term : terms) add(term);
  }
  /// For a term that an engine may either skip or make NaN.
  void allow_nan() { may_be_nan_ = true; }

  /// What the terms so far may add up to.
  Allowed total() const { return total({}); }
  Allowed total(const Summing& summing) const;
  /// The total over `count`, which may itself round to a float.
  Allowed mean(double count, const Summing& summing = {}) const {
    return total(summing) / Allowed(count).rounded();
  }

 private:
  void add_range(double low, double high);

  double value_ = 0;
  double low_ = 0;
  double high_ = 0;
  /// The largest and the smallest that a partial sum can be.
  double positive_ = 0;
  double negative_ = 0;
  double count_ = 0;
  bool whole_ = true;
  bool may_be_nan_ = false;
  bool may_be_plus_infinity_ = false;
  bool may_be_minus_infinity_ = false;
  /// Whether some term has no finite value, or none that would leave an infinity as it is.
  bool never_finite_ = false;
  bool never_plus_infinity_ = false;
  bool never_minus_infinity_ = false;
};

}  // namespace lockstep::fuzz
