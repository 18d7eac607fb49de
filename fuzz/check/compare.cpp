#include "fuzz/check/compare.h"

#include <cfloat>
#include <list>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "fuzz/check/pattern.h"

namespace lockstep::fuzz {
namespace {

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return fmt::format(fits_int32(value) ? fmt::runtime("{:.0f}") : fmt::runtime("{:.9g}"), value);
}

std::string describe(const Allowed& allowed) {
  std::vector<std::string> parts;
  // Either zero passes, so the sign is left out.
  if (allowed.low == allowed.high) parts.push_back("exactly " + number(allowed.low + 0.0));
  if (allowed.low < allowed.high)
    parts.push_back(number(allowed.low) + " to " + number(allowed.high));
  for (const double special : {not_a_number, infinity, -infinity}) {
    if (allowed.accepts(special)) parts.push_back(number(special));
  }
  return join(parts, " or ");
}

Finding wrong_spec(const HostTensor& result, DType dtype, std::span<const std::int64_t> sizes) {
  return {Fault::shape, fmt::format("got {}, wanted {}{}", to_string(result.spec()), name_of(dtype),
                                    to_string(sizes))};
}

Dims without_ones(std::span<const std::int64_t> sizes) {
  Dims others(sizes.begin(), sizes.end());
  std::erase(others, 1);
  return others;
}

/// The wrong elements of one result.
class Mistakes {
 public:
  explicit Mistakes(const Shape& shape) : shape_(shape) {}

  void add(const Index& at, double got, const Allowed& allowed) {
    pattern_.add(at, got, allowed.value);
    // A value of the wrong kind is worse than any distance.
    const double distance = std::abs(got - allowed.value);
    const double badness =
        std::isfinite(distance) ? distance / (allowed.radius() + ulp(allowed.value)) : infinity;
    largest_error_ = std::max(largest_error_, std::fmin(distance, beyond_any_float));
    largest_value_ =
        std::fmax(largest_value_, std::fmin(std::abs(allowed.value), beyond_any_float));
    if (count_ == 0) heat_map_.shape = shape_.dims();
    heat_map_.add(at, badness);
    if (++count_ > 1 && badness <= worst_badness_) return;
    worst_badness_ = badness;
    worst_at_ = at;
    worst_got_ = got;
    worst_allowed_ = allowed;
  }

  std::optional<Finding> finding(std::string_view source) const {
    if (count_ == 0) return std::nullopt;
    return Finding{
        Fault::value,
        fmt::format("{} of {} elements differ from {}; at {} got {}, wanted {}, allowed {}", count_,
                    shape_.elements(), source, to_string(worst_at_), number(worst_got_),
                    number(worst_allowed_.value), describe(worst_allowed_)),
        pattern_.describe(shape_),
        heat_map_,
        {},
        extent()};
  }

 private:
  static constexpr double beyond_any_float = 1e39;

  Extent extent() const {
    // In a narrow result, even one wrong row or column is much of it.
    const bool is_roomy =
        shape_.elements() >= 16 && shape_[-1] >= 4 && (shape_.rank() == 1 || shape_[-2] >= 4);
    const double spread = static_cast<double>(count_) / static_cast<double>(shape_.elements());
    return Extent::of(count_, largest_error_, largest_value_,
                      is_roomy ? std::optional(spread) : std::nullopt);
  }

  Shape shape_;
  Pattern pattern_;
  HeatMap heat_map_;
  std::int64_t count_ = 0;
  double largest_error_ = 0;
  double largest_value_ = 0;
  double worst_badness_ = 0;
  Index worst_at_;
  double worst_got_ = 0;
  Allowed worst_allowed_ = 0.0;
};

/// As `HostTensor::at`, without its checks for the commonest dtype.
class Elements {
 public:
  explicit Elements(const HostTensor& tensor)
      : tensor_(tensor),
        floats_(tensor.dtype() == DType::float32 ? tensor.values<float>().data() : nullptr) {}

  double operator[](std::int64_t flat) const {
    return floats_ == nullptr ? tensor_.at(flat) : floats_[flat];
  }

 private:
  const HostTensor& tensor_;
  const float* floats_;
};

/// A step under one arithmetic, for all the candidates that share it.
struct SharedStep {
  SharedStep(const Evaluation& exact, const Arithmetic& arithmetic)
      : operands(arithmetic.operands), step(exact.under(arithmetic)) {}

  const Expected& with_zeroed_denormals(FloatFormat format) {
    if (!zeroed.contains(format))
      zeroed.try_emplace(format, step.entry, step.options,
                         step.operands.flushed(smallest_normal(format)));
    return zeroed.at(format).expected();
  }

  FloatFormat operands;
  Evaluation step;
  std::map<FloatFormat, Evaluation> zeroed;
  /// For the element that is being checked.
  Allowed allowed = 0;
};

FloatFormat format_of(const Candidate& candidate) {
  return candidate.result->dtype() == DType::float32 ? candidate.model.arithmetic.results
                                                     : FloatFormat::float32;
}

/// Checks one candidate, element by element.
class Comparator {
 public:
  Comparator(const Candidate& candidate, SharedStep& shared_step, FloatFormat rival_format)
      : got_(*candidate.result),
        elements_(got_),
        shared_step_(shared_step),
        bound_(candidate.model, shared_step.step),
        storage_(candidate.model.arithmetic.results),
        format_(format_of(candidate)),
        coarser_(std::min(format_, rival_format,
                          [](FloatFormat a, FloatFormat b) {
                            return significant_bits(a) < significant_bits(b);
                          })),
        negligible_(std::clamp<double>(2 * candidate.model.atol, FLT_MIN, 0x1p-30)),
        rounding_(candidate.model.arithmetic.rounding),
        is_open_(candidate.model.is_open_at_nan || !shared_step.step.operands.are_exact()),
        mistakes_(got_.shape()) {}

  /// `rival` is the first candidate's element, and `for_rival` what that one may be.
  void compare(const Index& at, std::int64_t flat, double rival, const Allowed& for_rival) {
    if (bound_.is_strict()) return hold_to(shared_step_.allowed, at, flat, rival, for_rival);
    if (const std::optional<Allowed> promised = bound_.at(at, shared_step_.allowed)) {
      hold_to(*promised, at, flat, rival, for_rival);
    } else {
      result_.unpromised = true;
      result_.is_exact = result_.is_unrounded = false;
      result_.misplaces_nan |=
          std::isnan(elements_[flat]) != std::isnan(shared_step_.allowed.value);
      ++weak_elements_;
    }
  }

  /// Whether the other has the very same bits, under the very same rules.
  bool repeats(const Comparator& other) const {
    const auto rules = [](const Comparator& each) {
      return std::tuple(&each.shared_step_, each.storage_, each.coarser_, each.rounding_);
    };
    return bound_.is_strict() && other.bound_.is_strict() && rules(*this) == rules(other) &&
           got_ == other.got_;
  }

  CheckResult finish() {
    result_.finding = mistakes_.finding("the reference");
    if (result_.finding && only_truncates_)
      result_.finding->message.insert(0, "it rounds toward zero: ");
    result_.accuracy.error.share = result_.error.share;
    result_.weak = 2 * weak_elements_ > got_.elements();
    result_.is_blunt = 2 * blunt_elements_ > nonzero_elements_;
    return result_;
  }

 private:
  void hold_to(const Allowed& allowed, const Index& at, std::int64_t flat, double rival,
               const Allowed& for_rival) {
    const double got = elements_[flat];
    result_.is_exact &= !(allowed.low < allowed.high);
    result_.is_unrounded &= got == allowed.low && got == allowed.high;
    if (got == allowed.low && got == allowed.high && got == rival && !allowed.weak) return;
    if (!stored(allowed).accepts(got)) {
      if (!fits_with_zeroed_denormals(at, got)) {
        mistakes_.add(at, got, stored(allowed));
        only_truncates_ &=
            std::abs(got) < std::abs(allowed.value) && allowed.stored_as(format_).accepts(got);
      }
      return;
    }
    result_.misplaces_nan |=
        is_open_ && allowed.weak && std::isnan(got) != std::isnan(allowed.value);
    const double size = std::abs(allowed.value);
    const double radius = allowed.radius();
    const double distance = std::abs(got - allowed.value);
    only_truncates_ &= !(std::abs(got) > size + radius);
    nonzero_elements_ += size > 0 ? 1 : 0;
    blunt_elements_ += size > 0 && radius > sharpness_ * size ? 1 : 0;
    const double unit = ulp(size);
    if (std::isfinite(distance)) {
      note_tolerance(distance, size, radius);
      keep_ratio(result_.furthest, distance, radius + unit);
    }
    // Results that may flush or overflow say nothing about accuracy.
    const bool is_normal =
        std::max(size, radius) >= least_normal_ && size < most_normal_ && std::isfinite(got);
    const double to_rival = radius + std::max(radius, for_rival.radius()) + unit * coarser_ulps_;
    if (is_normal && exceeds(result_.difference, got, rival, to_rival) && std::isfinite(rival) &&
        (allowed.accepts(rival) || for_rival.stored_as(coarser_).accepts(rival)))
      result_.difference = {std::abs(got - rival) / to_rival, "", got, rival};
    if (allowed.weak || (radius > widest_useful_share * size && radius > negligible_)) {
      ++weak_elements_;
      return;
    }
    if (!is_normal || size < least_normal_ || got == 0) return;
    const double rounding = unit * format_ulps_;
    if (exceeds(result_.error, got, allowed.value, radius + rounding))
      result_.error = {distance / (radius + rounding), "", got, allowed.value};
    if (radius < rounding) result_.bias += {(std::abs(got) - size) / rounding, 1};
    keep_ratio(result_.accuracy.error.ulps, distance, unit);
    result_.accuracy.error.absolute = std::max(result_.accuracy.error.absolute, distance);
  }

  /// An engine may also take a denormal for zero in a comparison, and then hand it on as it is.
  bool fits_with_zeroed_denormals(const Index& at, double got) const {
    const Operand& first = shared_step_.step.operands[0];
    const bool is_handed_on = std::abs(got) < smallest_normal(storage_) &&
                              std::ranges::equal(first.sizes, got_.shape()) && first.at(at) == got;
    return stored(shared_step_.with_zeroed_denormals(storage_).at(at))
        .accepts(is_handed_on ? 0 : got);
  }

  Allowed stored(const Allowed& allowed) const {
    return format_ == FloatFormat::float32 ? allowed : allowed.stored_as(format_, rounding_);
  }

  void note_tolerance(double distance, double size, double radius) {
    Tolerance& needed = result_.accuracy.needed;
    // No function's bound reaches this, so a wider one comes from cancellation or underflow.
    constexpr double relative_bound = 256 * epsilon;
    if (size >= 1 || (size >= least_held_ && radius <= relative_bound * size)) {
      keep_ratio(needed.rtol, distance, size);
    } else {
      needed.atol = std::max(needed.atol, distance);
    }
  }

  // Few elements set a record, so these two divide only for those that do.

  static void keep_ratio(double& largest, double distance, double scale) {
    if (distance > largest * scale) largest = distance / scale;
  }
  static bool exceeds(const Extreme& extreme, double got, double other, double bound) {
    return bound > 0 && std::abs(got - other) > extreme.share * bound;
  }

  /// How many ULP of a float one of the format has, or 0 if it is not narrower.
  static double ulps_in(FloatFormat format) {
    return format == FloatFormat::float32 ? 0 : epsilon_of(format) / epsilon;
  }

  const HostTensor& got_;
  Elements elements_;
  SharedStep& shared_step_;
  ErrorBound bound_;
  /// Of the engine's floats; of this result; and of this or the rival, whichever is coarser.
  FloatFormat storage_;
  FloatFormat format_;
  FloatFormat coarser_;
  double format_ulps_ = ulps_in(format_);
  double coarser_ulps_ = ulps_in(coarser_);
  double least_held_ = smallest_normal(format_);
  double least_normal_ = smallest_normal(coarser_);
  double most_normal_ = largest_finite(coarser_);
  /// A bound within this is tight, even around 0.
  double negligible_;
  RoundingRule rounding_;
  /// Whether a bound may allow NaN for want of a rule, and not because some order of adding gives
  /// it.
  bool is_open_;
  Mistakes mistakes_;
  /// A few sums may all be a little too small by chance.
  bool only_truncates_ =
      shared_step_.step.entry.summands == Summands::none || got_.elements() >= 32;
  /// A bound that is wider than this share of its value is blunt.
  double sharpness_ = std::max(0x1p-13, epsilon_of(format_) / 2);
  std::int64_t weak_elements_ = 0;
  std::int64_t blunt_elements_ = 0;
  std::int64_t nonzero_elements_ = 0;
  CheckResult result_;
};

/// Calls `visit` with each element's index and row-major position, in the order that takes the
/// reference the least memory.
void for_each_element(const Expected& expected, auto visit) {
  const Index& sizes = expected.sizes;
  if (sizes.rank() == 0) return visit(sizes, 0);
  const int axis = expected.line_axis.value_or(sizes.rank() - 1);
  const std::int64_t length = sizes[axis];
  const std::int64_t stride = sizes.part(axis + 1, sizes.rank()).product();
  if (length == 0) return;
  for_each_index(sizes.with(axis, 1), [&](Index at) {
    std::int64_t flat = flat_index(at, sizes);
    for (std::int64_t& i = at[axis]; i < length; ++i, flat += stride)
      visit(std::as_const(at), flat);
  });
}

template <class T>
double relative_error_of(std::span<const T> got, std::span<const T> wanted) {
  double distance = 0;
  double largest = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double a = got[i];
    const double b = wanted[i];
    if (std::isfinite(a - b)) {
      distance = std::max(distance, std::abs(a - b));
      largest = std::max(largest, std::abs(b));
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return infinity;
    }
  }
  return distance == 0 ? 0 : largest == 0 ? infinity : distance / largest;
}

std::optional<Finding> compare_within(const HostTensor& result, auto wanted_at,
                                      const Tolerance& tolerance, std::string_view source) {
  Mistakes mistakes(result.shape());
  std::int64_t flat = 0;
  for_each_index({result.shape().begin(), result.shape().end()}, [&](const Index& at) {
    Allowed allowed = wanted_at(flat);
    const double got = result.at(flat++);
    if (allowed.has_range()) {
      const double room =
          tolerance.atol + (allowed.value == 0 ? 0 : tolerance.rtol * std::abs(allowed.value));
      allowed.low -= room;
      allowed.high += room;
    }
    if (!allowed.accepts(got)) mistakes.add(at, got, allowed);
  });
  return mistakes.finding(source);
}

}  // namespace

std::vector<CheckResult> compare_with_reference(const Evaluation& step,
                                                const std::vector<Candidate>& candidates) {
  std::list<SharedStep> shared_steps;
  const auto shared_step_for = [&](const Arithmetic& arithmetic) -> SharedStep& {
    const auto shared = std::ranges::find_if(shared_steps, [&](const SharedStep& shared_step) {
      return shared_step.operands == arithmetic.operands &&
             shared_step.step.operands.summing == step.summing_under(arithmetic);
    });
    return shared == shared_steps.end() ? shared_steps.emplace_back(step, arithmetic) : *shared;
  };

  std::vector<CheckResult> results(candidates.size());
  std::vector<std::pair<std::size_t, Comparator>> comparators;
  std::vector<std::size_t> twins;
  const Candidate* first = nullptr;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    const HostTensor& result = *candidate.result;
    SharedStep& shared_step = shared_step_for(candidate.model.arithmetic);
    const Expected& expected = shared_step.step.expected();
    if (result.dtype() != expected.dtype || !std::ranges::equal(result.shape(), expected.sizes)) {
      results[i].finding = wrong_spec(result, expected.dtype, expected.sizes);
      // A mere axis of size 1 must not hide wrong values, as it may be a fault that is known.
      if (result.dtype() != expected.dtype ||
          without_ones(result.shape()) != without_ones(expected.sizes))
        continue;
      HostTensor reshaped({Dims(expected.sizes.begin(), expected.sizes.end()), result.dtype()});
      std::ranges::copy(result.bytes(), reshaped.bytes().begin());
      if (auto wrong = compare_with_reference(step, {{&reshaped, candidate.model}})[0].finding) {
        wrong->message += "; and it " + results[i].finding->message;
        results[i].finding = wrong;
      }
      continue;
    }
    if (first == nullptr) first = &candidate;
    Comparator comparator(candidate, shared_step, format_of(*first));
    if (!comparators.empty() && !results[comparators.front().first].finding &&
        comparators.front().second.repeats(comparator)) {
      twins.push_back(i);
    } else {
      comparators.emplace_back(i, std::move(comparator));
    }
  }
  if (first == nullptr) return results;

  const Elements rivals(*first->result);
  for_each_element(shared_steps.front().step.expected(), [&](const Index& at, std::int64_t flat) {
    // Built in its place: a copy would wait for each member's store.
    for (SharedStep& shared_step : shared_steps)
      ::new (&shared_step.allowed) Allowed(shared_step.step.expected().at(at));
    const double rival = rivals[flat];
    for (auto& [i, comparator] : comparators)
      comparator.compare(at, flat, rival, shared_steps.front().allowed);
  });
  for (auto& [i, comparator] : comparators) results[i] = comparator.finish();
  for (const std::size_t twin : twins) results[twin] = results[comparators.front().first];
  return results;
}

bool lacks_numbers(const HostTensor& result, bool is_output) {
  if (result.dtype() != DType::float32 || result.elements() == 0) return false;
  const auto is_nan = [](float x) { return std::isnan(x); };
  return !has_finite_value(result) ||
         (is_output &&
          2 * std::ranges::count_if(result.values<float>(), is_nan) >= result.elements());
}

double relative_error(const HostTensor& got, const HostTensor& wanted) {
  return with_element_type(wanted.dtype(), [&]<class T>(T) {
    return relative_error_of(got.values<T>(), wanted.values<T>());
  });
}

bool has_finite_value(const HostTensor& result) {
  if (result.dtype() != DType::float32) return result.elements() > 0;
  return std::ranges::any_of(result.values<float>(), [](float x) { return std::isfinite(x); });
}

std::optional<Finding> compare_with_answer(const HostTensor& result, const KnownAnswer& answer) {
  const DType dtype = answer.dtype.value_or(result.dtype());
  if (result.spec() != TensorSpec{answer.shape, dtype})
    return wrong_spec(result, dtype, answer.shape);
  const auto wanted_at = [&](std::int64_t flat) {
    const double stated = answer.values[flat];
    return dtype == DType::float32 ? to_float(stated) : std::nearbyint(stated);
  };
  return compare_within(result, wanted_at, {answer.rtol, answer.atol}, "the known answer");
}

std::optional<Finding> compare_with_rival(const HostTensor& result, const HostTensor& rival,
                                          const std::string& rival_name,
                                          const Tolerance& tolerance) {
  return compare_within(
      result, [&](std::int64_t flat) { return rival.at(flat); }, tolerance,
      fmt::format("{} by more than rtol {:g} and atol {:g}", rival_name, tolerance.rtol,
                  tolerance.atol));
}

}  // namespace lockstep::fuzz
