#include "fuzz/judge/values.h"

#include <cfloat>
#include <list>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "fuzz/judge/pattern.h"

namespace lockstep::fuzz {
namespace {

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return fmt::format(fits_int32(value) ? fmt::runtime("{:.0f}") : fmt::runtime("{:.9g}"), value);
}

std::string describe(const Allowed& allowed) {
  std::vector<std::string> parts;
  if (allowed.low == allowed.high) parts.push_back("exactly " + number(allowed.low));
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
        pattern_.describe(shape_), heat_map_, extent()};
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
struct Reading {
  Reading(const Evaluation& exact, const Arithmetic& arithmetic)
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
  /// For the element that is being judged.
  Allowed allowed = 0;
};

FloatFormat format_of(const Candidate& candidate) {
  return candidate.result->dtype() == DType::float32 ? candidate.obligation.arithmetic.results
                                                     : FloatFormat::float32;
}

/// Judges one candidate, element by element.
class Examiner {
 public:
  Examiner(const Candidate& candidate, Reading& reading, FloatFormat rival_format)
      : result_(*candidate.result),
        elements_(result_),
        reading_(reading),
        allowance_(candidate.obligation, reading.step),
        storage_(candidate.obligation.arithmetic.results),
        format_(format_of(candidate)),
        coarser_(std::min(format_, rival_format,
                          [](FloatFormat a, FloatFormat b) {
                            return significant_bits(a) < significant_bits(b);
                          })),
        negligible_(std::clamp<double>(2 * candidate.obligation.promises->atol, FLT_MIN, 0x1p-30)),
        mistakes_(result_.shape()) {}

  /// `rival` is the first candidate's element, and `for_rival` what that one may be.
  void examine(const Index& at, std::int64_t flat, double rival, const Allowed& for_rival) {
    if (allowance_.is_strict()) return hold_to(reading_.allowed, at, flat, rival, for_rival);
    if (const std::optional<Allowed> promised = allowance_.at(at, reading_.allowed)) {
      hold_to(*promised, at, flat, rival, for_rival);
    } else {
      assessment_.unpromised = true;
      assessment_.is_exact = false;
      ++weak_elements_;
    }
  }

  Assessment finish() {
    assessment_.finding = mistakes_.finding("the reference");
    assessment_.weak = 2 * weak_elements_ > result_.elements();
    return assessment_;
  }

 private:
  void hold_to(const Allowed& allowed, const Index& at, std::int64_t flat, double rival,
               const Allowed& for_rival) {
    const double got = elements_[flat];
    assessment_.is_exact &= !(allowed.low < allowed.high);
    if (got == allowed.low && got == allowed.high && got == rival && !allowed.weak) return;
    if (!stored(allowed).accepts(got)) {
      if (!stored(reading_.with_zeroed_denormals(storage_).at(at)).accepts(got)) {
        mistakes_.add(at, got, stored(allowed));
      }
      return;
    }
    const double size = std::abs(allowed.value);
    const double radius = allowed.radius();
    const double distance = std::abs(got - allowed.value);
    const auto rounding = [&](FloatFormat format) {
      return format == FloatFormat::float32 ? 0 : ulp(size) / epsilon * epsilon_of(format);
    };
    if (std::isfinite(distance)) {
      note_tolerance(distance, size, radius);
      assessment_.furthest = std::max(assessment_.furthest, distance / (radius + ulp(size)));
    }
    // Results that may flush or overflow say nothing about accuracy.
    const bool is_normal = std::max(size, radius) >= smallest_normal(coarser_) &&
                           size < largest_finite(coarser_) && std::isfinite(got);
    if (is_normal && std::isfinite(rival) &&
        (allowed.accepts(rival) || for_rival.stored_as(coarser_).accepts(rival)))
      note(assessment_.difference, got, rival,
           radius + std::max(radius, for_rival.radius()) + rounding(coarser_));
    if (allowed.weak || (radius > size / 8 && radius > negligible_)) {
      ++weak_elements_;
      return;
    }
    if (!is_normal || size < smallest_normal(coarser_) || got == 0) return;
    note(assessment_.error, got, allowed.value, radius + rounding(format_));
    assessment_.accuracy.error.keep_larger(
        {distance / ulp(size), distance, assessment_.error.share});
  }

  Allowed stored(const Allowed& allowed) const {
    return format_ == FloatFormat::float32 ? allowed : allowed.stored_as(format_);
  }

  void note_tolerance(double distance, double size, double radius) {
    Tolerance& needed = assessment_.accuracy.needed;
    // No function's bound reaches this, so a wider one comes from cancellation or underflow.
    constexpr double relative_bound = 256 * epsilon;
    if (size >= 1 || (size >= smallest_normal(format_) && radius <= relative_bound * size)) {
      needed.rtol = std::max(needed.rtol, distance / size);
    } else {
      needed.atol = std::max(needed.atol, distance);
    }
  }

  static void note(Extreme& extreme, double got, double other, double bound) {
    const double distance = std::abs(got - other);
    if (bound > 0 && distance > extreme.share * bound) extreme = {distance / bound, "", got, other};
  }

  const HostTensor& result_;
  Elements elements_;
  Reading& reading_;
  Allowance allowance_;
  /// Of the engine's floats; of this result; and of this or the rival, whichever is coarser.
  FloatFormat storage_;
  FloatFormat format_;
  FloatFormat coarser_;
  /// A bound within this is tight, even around 0.
  double negligible_;
  Mistakes mistakes_;
  std::int64_t weak_elements_ = 0;
  Assessment assessment_;
};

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

std::vector<Assessment> assess(const Evaluation& step, const std::vector<Candidate>& candidates) {
  std::list<Reading> readings;
  const auto reading_for = [&](const Arithmetic& arithmetic) -> Reading& {
    const auto shared = std::ranges::find_if(readings, [&](const Reading& reading) {
      return reading.operands == arithmetic.operands &&
             reading.step.operands.summing == step.summing_under(arithmetic);
    });
    return shared == readings.end() ? readings.emplace_back(step, arithmetic) : *shared;
  };

  std::vector<Assessment> assessments(candidates.size());
  std::vector<std::pair<std::size_t, Examiner>> examiners;
  const Candidate* first = nullptr;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    const HostTensor& result = *candidate.result;
    Reading& reading = reading_for(candidate.obligation.arithmetic);
    const Expected& expected = reading.step.expected();
    if (result.dtype() != expected.dtype || !std::ranges::equal(result.shape(), expected.sizes)) {
      assessments[i].finding = wrong_spec(result, expected.dtype, expected.sizes);
      continue;
    }
    if (first == nullptr) first = &candidate;
    examiners.emplace_back(i, Examiner(candidate, reading, format_of(*first)));
  }
  if (first == nullptr) return assessments;

  const Elements rivals(*first->result);
  std::int64_t flat = 0;
  for_each_index(readings.front().step.expected().sizes, [&](const Index& at) {
    for (Reading& reading : readings) reading.allowed = reading.step.expected().at(at);
    const double rival = rivals[flat];
    for (auto& [i, examiner] : examiners)
      examiner.examine(at, flat, rival, readings.front().allowed);
    ++flat;
  });
  for (auto& [i, examiner] : examiners) assessments[i] = examiner.finish();
  return assessments;
}

bool lacks_numbers(const HostTensor& result) {
  if (result.dtype() != DType::float32 || result.elements() == 0) return false;
  const auto values = result.values<float>();
  return 2 * std::ranges::count_if(values, [](float x) { return std::isnan(x); }) >
             result.elements() ||
         std::ranges::none_of(values, [](float x) { return std::isfinite(x); });
}

Evaluation copy_of(const HostTensor& tensor) { return copy_of(Operands({&tensor}, 0)); }

Evaluation copy_of(Operands only) {
  static const OpEntry identity{
      "exact", [](const Operands& in, const std::any&) -> Expected {
        return {in[0].sizes, in[0].dtype, [&in](const Index& at) { return in[0](at); }};
      }};
  static const std::any no_options;
  return {identity, no_options, std::move(only)};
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
