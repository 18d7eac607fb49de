#include "fuzz/check/error_test.h"

#include <cfloat>

#include "common/base/text.h"
#include "fuzz/check/group_sums.h"

namespace lockstep::fuzz {
namespace {

constexpr int samples = 24;
/// Some further samples have far larger errors, in opposite pairs. They reach past a kink, such as
/// that of a relu, which the others may all stop short of.
constexpr int pilot_pairs = 6;
constexpr float pilot_scale = 32;
/// So many times the errors cross every jump that the errors themselves could.
constexpr float jump_scale = 16;

/// What a standard score exceeds with at most that probability, if its deviation comes from the
/// samples. Student's tail is below (1 + t^2 / n)^(-n / 2).
double limit_for(double probability) {
  return std::sqrt(samples * (std::pow(probability, -2.0 / samples) - 1));
}

/// For a test that is to describe the fault only if no test of a higher rank has failed.
double last_resort(double excess, int rank = 1) { return std::min(excess, 1 + 1e-6 * rank); }

/// A share of 100% or more is clearer as a factor, which also shows a wrong sign.
std::string gain_text(double share) {
  if (std::abs(share) >= 0.995) return rough_number(1 + share) + " times the wanted value";
  return fmt::format("{:.2g}% too {}", 100 * std::abs(share), share < 0 ? "small" : "large");
}

/// What the samples give for one group.
struct GroupSpread {
  void add(const GroupSum& sum) {
    gain_variance += sum.gain * sum.gain / samples;
    squares += sum.squares / samples;
    squares_squared += sum.squares * sum.squares / samples;
  }

  double gain_variance = 0;
  double squares = 0;
  double squares_squared = 0;
};

/// The sum of a group's squared errors, against that of the samples.
struct SizeTest {
  SizeTest() = default;
  SizeTest(std::size_t number, double sum, const GroupSpread& spread, double count, double limit)
      : group(number), squares(sum), expected(std::max(spread.squares, count)) {
    const double variance = spread.squares_squared - spread.squares * spread.squares;
    const double deviation = std::sqrt(std::max(variance / 2, expected * expected / count));
    // An error of half a ULP has three times the mean square of rounding, and ties are all such.
    excess = std::sqrt(squares / (3 * expected + (limit * limit + 2 * limit) * deviation));
  }

  double ratio() const { return squares / expected; }
  double ratio_of_rest(const SizeTest& whole) const {
    return std::max((whole.squares - squares) / std::max(whole.expected - expected, 1.0), 0.01);
  }
  /// How well the errors are told by one size within this group and another outside it. That is 0
  /// for a group that does not stand out.
  double contrast_with(const SizeTest& whole) const {
    if (!(ratio() > 1.5 * whole.ratio())) return 0;
    const double rest = whole.expected - expected;
    return std::max(expected * std::log(whole.ratio() / ratio()) +
                        rest * std::log(whole.ratio() / ratio_of_rest(whole)),
                    DBL_MIN);
  }

  std::size_t group = 0;
  double squares = 0;
  double expected = 1;
  double excess = 0;
};

class Tester {
 public:
  Tester(const HostTensor& got, const Operand& truth, const Simulation& simulation)
      : shape_(got.shape()),
        got_(got.values<float>()),
        truth_(truth.values),
        excused_(truth_),
        simulation_(simulation),
        plain_(simulation.noisy.plain(simulation.result).to_vector()),
        groups_(shape_),
        element_limit_(limit_for(false_alarm_rate / 4 / static_cast<double>(got_.size()))),
        variances_(got_.size()),
        weights_(got_.size()),
        signals_(got_.size()),
        scores_(got_.size()) {}

  ErrorTest run() {
    const auto [rtol, atol] = simulation_.tolerance;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      const double room = atol + rtol * std::abs(truth_[i]);
      excused_[i] += std::fmax(std::fmin(got_[i] - truth_[i], room), -room);
    }
    weigh_elements();
    const std::vector<GroupSpread> spreads = draw_samples();
    const bool knows_most = test_elements();
    const std::vector<GroupSum> sums = sums_for(got_, excused_, &histogram_.got);
    // By group: its squared signals, and its number of elements that count.
    const std::vector<GroupSum> strengths = groups_.sums_of(signals_, signals_);
    const std::vector<GroupSum> sizes = groups_.sums_of(
        collect<float>(weights_, [](float weight) { return weight > 0 ? 1 : 0; }), signals_);
    const double part_limit = limit_for(false_alarm_rate / 4 / static_cast<double>(sums.size()));
    SizeTest whole;
    SizeTest telling;
    double largest_excess = 0;
    for (std::size_t group = 0; group < sums.size(); ++group) {
      if (sizes[group].squares == 0) continue;
      const double limit = group == 0 ? limit_for(false_alarm_rate / 8) : part_limit;
      const double sensitivity =
          test_gain(group, sums[group], spreads[group], strengths[group].squares, limit);
      if (group == 0 && knows_most) test_.sensitivity = sensitivity + rtol + atol / typical_;
      const SizeTest size(group, sums[group].squares, spreads[group], sizes[group].squares, limit);
      if (group == 0) whole = telling = size;
      if (size.excess > 1 && size.contrast_with(whole) > telling.contrast_with(whole))
        telling = size;
      largest_excess = std::max(largest_excess, size.excess);
    }
    const bool is_everywhere = telling.group == 0 || telling.ratio_of_rest(whole) > 9;
    consider(largest_excess, is_everywhere, [&] {
      return fmt::format("errors are {:.3g} times those of rounding{}", std::sqrt(telling.ratio()),
                         telling.group == 0 ? "" : ", in " + groups_.describe(telling.group));
    });
    if (simulation_.rules_out_overflow) test_finiteness();
    if (worst_excess_ > 1) test_.finding = finding();
    return test_;
  }

 private:
  /// Gives each element a deviation to measure its error in. It comes from samples of its own, so
  /// that the engine and the other samples are measured alike.
  void weigh_elements() {
    for (int draw = 0; draw < 2 * pilot_pairs; ++draw) {
      const HostTensor sample =
          simulation_.sample(samples + draw / 2, draw % 2 == 0 ? pilot_scale : -pilot_scale);
      const std::span<const float> values = sample.values<float>();
      for (std::size_t i = 0; i < values.size(); ++i) {
        const double error = (double{values[i]} - plain_[i]) / pilot_scale;
        if (std::isfinite(error)) variances_[i] += error * error / (2 * pilot_pairs);
      }
    }
    if (simulation_.noisy.has_jumps()) allow_for_jumps();
    for (std::size_t i = 0; i < got_.size(); ++i) {
      const double deviation = std::sqrt(variances_[i]);
      if (deviation < FLT_MIN || !is_in_range(i) || !is_modelled(i, deviation)) continue;
      weights_[i] = static_cast<float>(1 / deviation);
      signals_[i] = static_cast<float>(truth_[i] / deviation);
      strength_ += double{signals_[i]} * signals_[i];
    }
  }

  /// Where a comparison, an index or a rounding may go either way, the step that this would make in
  /// an element counts as two of its deviations.
  void allow_for_jumps() {
    std::vector<double> steps(got_.size());
    for (int draw = 0; draw < 2 * pilot_pairs; ++draw) {
      const float scale = draw % 2 == 0 ? jump_scale : -jump_scale;
      const std::vector<float> stays = simulation_.sample(draw / 2, scale).values<float>();
      const std::vector<float> jumps = simulation_.sample(draw / 2, scale, true).values<float>();
      for (std::size_t i = 0; i < steps.size(); ++i) {
        const double step = jumps[i] == stays[i] ? 0 : std::abs(double{jumps[i]} - stays[i]);
        steps[i] = std::max(steps[i], std::isnan(step) ? infinity : step);
      }
    }
    for (std::size_t i = 0; i < steps.size(); ++i) variances_[i] += steps[i] * steps[i] / 4;
  }

  /// A wide bound may allow NaN where no rounding gives it.
  void test_finiteness() {
    std::int64_t count = 0;
    for (std::size_t i = got_.size(); i-- > 0;) {
      if (std::isfinite(got_[i])) continue;
      const double deviation = std::sqrt(variances_[i]);
      const double reach = std::abs(truth_[i]) + element_limit_ * deviation;
      if (!(reach < largest_finite(simulation_.format) / 2) || !is_modelled(i, deviation)) continue;
      ++count;
      worst_element_ = i;
    }
    consider(count > 0 ? infinity : 0, false, [&] {
      return fmt::format("{} of {} elements are NaN or infinite where a number is due", count,
                         got_.size());
    });
  }

  /// What overflows or underflows is left to the bounds.
  bool is_in_range(std::size_t i) const {
    const double size = std::abs(truth_[i]);
    return std::isfinite(got_[i]) && size < largest_finite(simulation_.format) / 2 &&
           std::max<double>(size, std::abs(got_[i])) >= simulation_.smallest &&
           (got_[i] != 0 || size >= 2 * simulation_.smallest);
  }

  /// False where `float32` itself errs in a way that the samples do not, as by an overflow.
  bool is_modelled(std::size_t i, double deviation) const {
    return std::isfinite(deviation) &&
           std::abs(plain_[i] - truth_[i]) <= element_limit_ * deviation + ulp(truth_[i]);
  }

  std::vector<GroupSpread> draw_samples() {
    std::vector<GroupSpread> spreads(groups_.count());
    std::vector<double> variances(got_.size());
    for (int draw = 0; draw < samples; ++draw) {
      const HostTensor sample = simulation_.sample(draw, 1);
      const std::span<const float> values = sample.values<float>();
      for (std::size_t i = 0; i < values.size(); ++i) {
        const double error = double{values[i]} - plain_[i];
        variances[i] += error * error / samples;
      }
      const auto sums = sums_for(values, plain_, draw == 0 ? &histogram_.simulated : nullptr);
      for (std::size_t group = 0; group < sums.size(); ++group) spreads[group].add(sums[group]);
    }
    for (std::size_t i = 0; i < got_.size(); ++i) {
      variances_[i] = std::max(variances[i], variances_[i]);
      if (!std::isfinite(variances_[i])) weights_[i] = 0;
    }
    return spreads;
  }

  /// A gain that all elements share counts only for the whole, or it would blunt every other test.
  std::vector<GroupSum> sums_for(std::span<const float> values, const auto& centres,
                                 std::vector<double>* histogram) {
    double gain = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double score = (double{values[i]} - centres[i]) * weights_[i];
      scores_[i] = std::isnan(score) || weights_[i] == 0
                       ? 0
                       : static_cast<float>(std::clamp(score, -1e18, 1e18));
      gain += double{scores_[i]} * signals_[i];
    }
    if (histogram != nullptr) histogram->resize(ErrorHistogram::bins);
    for (std::size_t i = 0; histogram != nullptr && i < values.size(); ++i) {
      const int bin = scores_[i] == 0 ? 0 : std::ilogb(scores_[i]) + 4;
      if (weights_[i] > 0)
        (*histogram)[std::clamp(bin, 0, ErrorHistogram::bins - 1)] +=
            1 / static_cast<double>(values.size());
    }
    const auto common = static_cast<float>(strength_ > 0 ? gain / strength_ : 0);
    for (std::size_t i = 0; i < values.size(); ++i) scores_[i] -= common * signals_[i];
    std::vector<GroupSum> sums = groups_.sums_of(scores_, signals_);
    sums[0].gain = gain;
    return sums;
  }

  /// Gives whether most elements would fail if they were off by half of a typical value.
  bool test_elements() {
    double squares = 0;
    for (std::size_t i = 0; i < got_.size(); ++i)
      squares += is_in_range(i) ? truth_[i] * truth_[i] : 0;
    typical_ = std::sqrt(squares / static_cast<double>(got_.size()));
    std::size_t unknown = 0;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      if (!is_in_range(i)) continue;
      const double deviation = std::sqrt(variances_[i]);
      const bool is_known = is_modelled(i, deviation);
      unknown +=
          !is_known || 2 * element_limit_ * deviation > std::max(std::abs(truth_[i]), typical_) ? 1
                                                                                                : 0;
      const double score = std::abs(got_[i] - excused_[i]) / std::max(deviation, ulp(truth_[i]));
      if (!is_known || score <= worst_score_) continue;
      worst_score_ = score;
      worst_element_ = i;
    }
    consider(last_resort(worst_score_ / element_limit_), false, [&] {
      return fmt::format("an error is {:.3g} times that of rounding", worst_score_);
    });
    return 2 * unknown <= got_.size();
  }

  /// Gives the smallest gain that would fail.
  double test_gain(std::size_t group, const GroupSum& sum, const GroupSpread& spread,
                   double strength, double limit) {
    if (strength == 0) return infinity;
    // The samples may have missed a kink, so their errors count as at least independent ones.
    const double most = limit * std::sqrt(std::max(spread.gain_variance, strength));
    const double gain = sum.gain;
    const bool is_most_of_error = (group == 0 ? 8 : 2) * gain * gain / strength > sum.squares;
    const double excess = std::abs(gain) / most;
    consider(is_most_of_error ? excess : last_resort(excess, group == 0 ? 2 : 1), false, [&] {
      const double share = gain / strength;
      const double ulps = share / epsilon_of(simulation_.format);
      if (group > 0)
        return fmt::format("results are {} in {}", gain_text(share), groups_.describe(group));
      // A ULP is from half an epsilon to one, and cutting bits off loses half a ULP.
      return fmt::format("{}every result is {}, on average",
                         ulps < -0.25 && ulps > -0.5 ? "it rounds toward zero: " : "",
                         gain_text(share));
    });
    return (most + std::abs(gain)) / strength;
  }

  /// The test that is furthest past its limit tells most about the fault.
  void consider(double excess, bool is_noise, const auto& describe) {
    if (excess <= std::max(worst_excess_, 1.0)) return;
    worst_excess_ = excess;
    test_.is_noise = is_noise;
    symptom_ = describe();
  }

  Finding finding() const {
    const std::size_t i = worst_element_;
    Dims at(shape_.rank());
    for (auto [axis, rest] = std::pair{shape_.rank() - 1, std::int64_t(i)}; axis >= 0;
         rest /= shape_[axis--])
      at[axis] = rest % shape_[axis];
    return {
        .message = fmt::format(
            "{}; the worst is at {}: got {:.9g}, wanted {:.9g}, where rounding errs by {:.2g}",
            symptom_, to_string(at), got_[i], truth_[i], std::sqrt(variances_[i])),
        .histogram = histogram_,
        .extent = Extent::of(shape_.elements(), std::fmin(std::abs(got_[i] - truth_[i]), FLT_MAX),
                             std::max(std::abs(truth_[i]), typical_), {})};
  }

  Shape shape_;
  std::span<const float> got_;
  const std::vector<double>& truth_;
  /// Each true value, moved toward the result by as much as the declared tolerance allows.
  std::vector<double> excused_;
  const Simulation& simulation_;
  std::vector<float> plain_;
  Groups groups_;
  double element_limit_;
  std::vector<double> variances_;
  /// By element: 1 over its deviation, or 0 if it counts in no group; and its true value and its
  /// latest error in that unit.
  std::vector<float> weights_;
  std::vector<float> signals_;
  std::vector<float> scores_;
  /// The sum of the squared signals, and the root mean square of the true values.
  double strength_ = 0;
  double typical_ = 0;

  double worst_score_ = 0;
  std::size_t worst_element_ = 0;
  double worst_excess_ = 0;
  std::string symptom_;
  ErrorHistogram histogram_;
  ErrorTest test_;
};

}  // namespace

ErrorTest test_errors(const HostTensor& got, const Operand& truth, const Simulation& simulation) {
  return Tester(got, truth, simulation).run();
}

}  // namespace lockstep::fuzz
