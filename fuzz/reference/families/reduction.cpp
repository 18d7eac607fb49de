#include "common/ops/axes.h"
#include "fuzz/reference/families/glsl.h"

namespace lockstep::fuzz {
namespace {

using Fold = std::function<Allowed(const Line&, const Operands&)>;

/// Each element of the result is `fold` of a line along the reduced axes.
Expected reduce(const Operands& in, const ReduceOptions& options, const Fold& fold) {
  const Operand& x = in[0];
  std::array<bool, Shape::max_rank> reduced{};
  reduced.fill(!options.axes);
  for (const std::int64_t axis : options.axes.value_or(Dims{})) {
    reduced.at(axis < 0 ? axis + x.rank() : axis) = true;
  }
  Index sizes;
  Index span;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced.at(axis) || options.keep_dims) sizes.push(reduced.at(axis) ? 1 : x.sizes[axis]);
    span.push(reduced.at(axis) ? x.sizes[axis] : 1);
  }
  return {sizes, x.dtype, [=, &in, lines = Lines(x, span)](const Index& at) {
            Index start = span;
            for (int axis = 0, kept = 0; axis < span.rank(); ++axis)
              start[axis] = reduced.at(axis) ? 0 : at[options.keep_dims ? axis : kept++];
            return fold(lines.from(start), in);
          }};
}

std::int64_t reduced_terms(const OperandSpecs& operands, const ReduceOptions& options) {
  return reduced_count(operands[0]->shape, resolve_axes(options.axes, operands[0]->shape.rank()));
}

Proposal propose_reduction(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  return {{x}, ReduceOptions{draw.axes(x.shape.rank()), draw.chance(0.4)}};
}

/// There is no extreme of nothing.
Proposal propose_extreme(ShapeRng& draw) {
  while (true) {
    Proposal call = propose_reduction(draw);
    if (reduced_terms(call.operands, std::any_cast<ReduceOptions>(call.options)) > 0) return call;
  }
}

OpEntry reduction(const char* bound, const Fold& fold, Domain domain = {}) {
  const auto reference = [fold](const Operands& in, const ReduceOptions& options) {
    return reduce(in, options, fold);
  };
  return {bound, reference, propose_reduction, reduced_terms, domain};
}

/// A running sum, of either dtype.
class Total {
 public:
  explicit Total(const Operands& in)
      : is_float_(in[0].dtype == DType::float32), summing_(in.summing) {}

  void add(const Allowed& term) {
    if (is_float_) return floats_.add(term);
    whole_ += integer(term);
    is_exact_ &= term.is_exact();
  }
  Allowed so_far() const {
    return is_float_ ? floats_.total(summing_) : wrapped(whole_, is_exact_);
  }

 private:
  bool is_float_;
  Summing summing_;
  Sum floats_;
  std::int64_t whole_ = 0;
  bool is_exact_ = true;
};

Allowed mean(const Line& line, const Operands& in) {
  return sum(line, in) / Allowed(static_cast<double>(line.size())).rounded();
}

/// In GLSL, each term may be scaled before the sum, which is then no longer exact.
GlslBound glsl_mean(const Operands& in, const ReduceOptions& options) {
  double count = options.axes ? 1 : static_cast<double>(in[0].values.size());
  for (const std::int64_t axis : options.axes.value_or(Dims()))
    count *= static_cast<double>(in[0].sizes[axis]);
  return by_absolute((count + division_ulps + 1) * epsilon * largest_magnitude(in[0]));
}

/// A product in any order. Between them, the orders meet every product of some of the factors.
Allowed float_product(const Line& line, FloatFormat accumulator) {
  double log_of_large = 0;
  double log_of_small = 0;
  double sign = 1;
  long double magnitude = 1;
  bool whole = true;
  for (const Allowed& factor : line) {
    const double value = factor.value;
    if (std::isnan(value)) return value;
    (std::abs(value) > 1 ? log_of_large : log_of_small) += std::log(std::abs(value));
    sign *= std::copysign(1.0, value);
    magnitude *= std::abs(value);
    whole = whole && value == std::trunc(value);
  }
  if (whole && log_of_large < std::log(2 / epsilon_of(accumulator)))
    return sign * static_cast<double>(magnitude);

  const double log_of_all = log_of_large + log_of_small;
  if (std::isnan(log_of_all)) return not_a_number;
  const double error = std::expm1(static_cast<double>(line.size()) * epsilon_of(accumulator));
  const bool overflows = log_of_large + error > std::log(largest_finite(accumulator));
  const bool underflows = log_of_small - error < std::log(smallest_normal(accumulator));
  const auto from_log = [&](double logarithm) {
    return std::isinf(logarithm) ? sign * std::exp(logarithm)
                                 : sign * std::exp(std::clamp(logarithm, -200.0, 200.0));
  };
  Allowed result = Allowed(from_log(log_of_all)).widened(2 * error / epsilon);
  if (overflows && log_of_small > -infinity) result.include(sign * infinity);
  if (underflows && std::isfinite(log_of_all)) {
    // A denormal on the way has lost any number of its bits.
    result.include(0);
    result.include(from_log(log_of_large + std::log(smallest_normal(accumulator)) + error));
  }
  result.nan = overflows && underflows;
  return result;
}

OpEntry folding(double start, double (*combine)(double, double)) {
  return reduction(exact,
                   [=](const Line& line, const Operands&) { return folded(line, start, combine); });
}

/// `direction` is 1 for the maximum, and -1 for the minimum.
Allowed first_extreme(const Line& line, double direction) {
  const auto at = [&](std::size_t i) { return mapped(line[i], direction, times); };
  std::size_t best = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    if (outranks(at(i).value, at(best).value)) best = i;
  }
  Allowed result = static_cast<double>(best);
  if (std::ranges::all_of(line, &Allowed::is_exact)) return result;
  // Any other may win that can reach the least that this one is.
  const Allowed leader = at(best);
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (!leader.is_finite() || !at(i).is_finite() || at(i).high >= leader.low)
      result.include(static_cast<double>(i));
  }
  return result;
}

Proposal propose_position(ShapeRng& draw) {
  TensorSpec x = draw.subject(1);
  const ArgOptions options{draw.axis(x.shape.rank()), draw.chance(0.4)};
  const int axis = static_cast<int>(options.axis);
  if (x.shape[axis] == 0) x.shape = x.shape.with(axis, 1);
  return {{x}, options};
}

OpEntry position(double direction) {
  const auto reference = [=](const Operands& in, const ArgOptions& options) {
    Expected expected =
        reduce(in, {Dims{options.axis}, options.keep_dims},
               [=](const Line& line, const Operands&) { return first_extreme(line, direction); });
    expected.dtype = DType::int32;
    return expected;
  };
  return {exact, reference, propose_position};
}

Expected cumsum(const Operands& in, const CumsumOptions& options) {
  const auto running_sums = [options, &in](const Line& line) {
    std::vector<Allowed> sums(line.size(), 0);
    Total total(in);
    for (std::size_t count = 0; count < line.size(); ++count) {
      const std::size_t i = options.reverse ? line.size() - 1 - count : count;
      if (!options.exclusive) total.add(line[i]);
      sums[i] = total.so_far();
      if (options.exclusive) total.add(line[i]);
    }
    return sums;
  };
  return by_line(in[0], options.axis, in[0].sizes, in[0].dtype, running_sums);
}

Proposal propose_cumsum(ShapeRng& draw) {
  const TensorSpec x = draw.subject(1);
  return {{x}, CumsumOptions{draw.axis(x.shape.rank()), draw.coin(), draw.coin()}};
}

}  // namespace

Allowed sum(const Line& line, const Operands& in) {
  Total total(in);
  for (const Allowed& term : line) total.add(term);
  return total.so_far();
}

Allowed product(const Line& line, const Operands& in) {
  const DType dtype = in[0].dtype;
  Allowed total = dtype == DType::float32 ? float_product(line, in.summing.accumulator) : 1;
  for (std::size_t i = 0; dtype == DType::int32 && i < line.size(); ++i)
    total = wrapped(integer(total) * integer(line[i]), true);
  return std::ranges::all_of(line, &Allowed::is_exact) ? total : Allowed::anything(total.value);
}

Allowed folded(const Line& line, double start, double (*combine)(double, double)) {
  Allowed result = start;
  for (const Allowed& element : line) result = mapped(result, element, combine);
  return result;
}

void add_reduction_entries(OpEntries& entries) {
  entries["sum"] = reduction(a_sum, sum);
  entries["prod"] = reduction("1 rounding for each factor, in any order", product, {-2, 2});
  (entries["min"] = folding(infinity, smaller)).recipe = propose_extreme;
  (entries["max"] = folding(-infinity, larger)).recipe = propose_extreme;
  (entries["mean"] = reduction("a sum, then a division", mean)).glsl = glsl_mean;
  (entries["logsumexp"] = reduction("that of max + log(sum(exp(x - max)))", logsumexp)).glsl =
      off_by(log_error);
  entries["any"] = folding(0, larger);
  entries["all"] = folding(1, smaller);
  entries["argmin"] = position(-1);
  entries["argmax"] = position(1);
  entries["cumsum"] = {a_sum, cumsum, propose_cumsum, two_passes};
  entries["cumsum"].longest_sum = axis_length<CumsumOptions>;
  for (const char* op : {"sum", "mean", "cumsum"}) entries[op].summands = Summands::elements;
  entries["logsumexp"].summands = Summands::exponentials;
  for (const char* op : {"sum", "mean", "prod", "logsumexp"}) entries[op].revision = 3;
  entries["cumsum"].revision = 2;
}

}  // namespace lockstep::fuzz
