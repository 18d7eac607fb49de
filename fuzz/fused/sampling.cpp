#include "fuzz/fused/sampling.h"

#include <numeric>
#include <set>
#include <sstream>

#include "common/base/text.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {
namespace {

/// Enough for both ends of an axis, and for the worst slice by each measure.
constexpr std::int64_t fewest_slices = 5;

/// Adds the values that compute some slices of another, from as little as it can of its operands.
class Slicer {
 public:
  Slicer(TracedCall& call, const Dims& positions)
      : values_(call.values), count_(std::ssize(positions)) {
    const std::vector<std::int32_t> indices(positions.begin(), positions.end());
    indices_ = add({.shape = {count_},
                    .type = "int32",
                    .values = std::make_shared<HostTensor>(Shape{count_}, std::span(indices))});
  }

  std::int64_t slices_of(std::int64_t position, int axis) {
    if (const auto known = sliced_.find({position, axis}); known != sliced_.end())
      return known->second;
    TracedValue value = values_[position];
    const std::vector<int> sources = source_axes(value, axis);
    if (sources.empty()) {
      const bool is_input = value.op.empty();
      value = {"gather", {position, indices_}, {{"axis", axis}}, value.shape, value.type};
      if (is_input) value.kind = values_[position].kind;
    }
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] != whole) value.operands[i] = slices_of(value.operands[i], sources[i]);
    }
    value.shape[axis] = count_;
    if (value.attributes.find("shape") != nullptr)
      value.attributes.set("shape", Value::list_of(value.shape));
    return sliced_[{position, axis}] = add(std::move(value));
  }

 private:
  static constexpr int whole = -1;

  std::int64_t add(TracedValue value) {
    values_.push_back(std::move(value));
    return std::ssize(values_) - 1;
  }

  /// For each operand, the axis that becomes this one. It is empty if the op mixes the slices.
  std::vector<int> source_axes(const TracedValue& value, int axis) const {
    if (value.op.empty()) return {};
    const std::string& op = value.op;
    const int rank = static_cast<int>(value.shape.size());
    auto aligned = collect<int>(value.operands, [&](std::int64_t operand) {
      if (operand < 0) return whole;
      const Dims& shape = values_[operand].shape;
      const int own = axis + static_cast<int>(shape.size()) - rank;
      return own >= 0 && shape[own] == value.shape[axis] ? own : whole;
    });
    const auto number = [&](const char* name) { return value.attributes.at(name).as_integer(); };
    const auto entry = [&](const char* name) { return value.attributes.at(name).as_list()[axis]; };
    const auto unless = [&](bool mixes) { return mixes ? std::vector<int>() : aligned; };

    static const std::set<std::string_view> along_one_axis{
        "softmax", "cumsum", "concat", "top_k", "top_k_positions", "argmax", "argmin"};
    // The tracer keeps the axes that it reduces, and no axis of size 1 is sliced.
    static const std::set<std::string_view> on_any_axis{
        "broadcast_to", "cast", "clip", "elu", "leaky_relu", "where", "sum",
        "mean",         "prod", "min",  "max", "any",        "all",   "logsumexp"};
    if (on_any_axis.contains(op) || builtin_ops().at(op).attributes.empty()) return aligned;
    if (along_one_axis.contains(op)) return unless(number("axis") == axis);
    if (op == "layer_norm") return unless(number("axis") <= axis);
    if (op == "slice") return unless(!entry("begin").is_null());
    if (op == "gather_elements")
      return number("axis") == axis ? std::vector{whole, axis} : unless(aligned[0] == whole);
    if (op == "transpose") return {static_cast<int>(entry("perm").as_integer())};
    if (op == "conv2d" && axis == 0) return {0, whole};
    if (op == "reshape") return same_axis_in(values_[value.operands[0]].shape, value.shape, axis);
    if (op == "gather") {
      const int first = static_cast<int>(number("axis"));
      const int length = static_cast<int>(values_[value.operands[1]].shape.size());
      if (axis >= first && axis < first + length) return {whole, axis - first};
      return {axis < first ? axis : axis - length + 1, whole};
    }
    if (op != "matmul") return {};
    if (axis < rank - 2) return aligned;
    const std::size_t side = axis == rank - 2 ? 0 : 1;
    const bool is_flipped =
        value.attributes.at(side == 0 ? "transpose_a" : "transpose_b").as_bool();
    std::vector sources{whole, whole};
    sources[side] = static_cast<int>(values_[value.operands[side]].shape.size()) -
                    ((side == 0) == is_flipped ? 1 : 2);
    return sources;
  }

  static std::vector<int> same_axis_in(const Shape& source, const Shape& shape, int axis) {
    for (int own = 0; own < source.rank(); ++own) {
      if (source[own] == shape[axis] && source.elements(0, own) == shape.elements(0, axis))
        return {own};
    }
    return {};
  }

  std::vector<TracedValue>& values_;
  std::int64_t count_;
  std::int64_t indices_;
  std::map<std::pair<std::int64_t, int>, std::int64_t> sliced_;
};

/// Both ends, and then in turn: the largest error, the largest relative one, the largest relative
/// mean square, and slices that are spread evenly.
Dims worst_slices(const HostTensor& got, const HostTensor& wanted, int axis, std::int64_t count) {
  const Shape& shape = got.shape();
  const std::int64_t size = shape[axis];
  const std::int64_t inner = shape.elements(axis + 1, shape.rank());
  std::vector<std::array<double, 4>> scores(size);
  std::vector<double> squares(size);
  with_element_type(got.dtype(), [&]<class T>(T) {
    const std::span<const T> results = got.values<T>();
    const std::span<const T> truths = wanted.values<T>();
    for (std::int64_t run = 0; run * inner < std::ssize(results); ++run) {
      auto& [absolute, relative, mean_square, spread] = scores[run % size];
      for (std::int64_t i = run * inner; i < (run + 1) * inner; ++i) {
        const double result = results[i];
        const double truth = truths[i];
        if (std::isfinite(truth)) squares[run % size] += truth * truth;
        if (result == truth || (std::isnan(result) && std::isnan(truth))) continue;
        const double error = std::isfinite(result - truth) ? std::abs(result - truth) : infinity;
        absolute = std::max(absolute, error);
        relative = std::fmax(relative, error / std::abs(truth));
        mean_square += error * error;
      }
    }
  });
  for (std::int64_t i = 0; i < size; ++i) {
    scores[i][2] /= squares[i] + std::numeric_limits<double>::min();
    scores[i][3] = std::fmod(static_cast<double>(i) * std::numbers::phi, 1);
  }
  std::array<Dims, 4> rankings;
  for (std::size_t measure = 0; measure < rankings.size(); ++measure) {
    rankings[measure] = in_order(size);
    std::ranges::sort(rankings[measure], std::greater{},
                      [&](std::int64_t i) { return std::pair(scores[i][measure], i); });
  }
  std::set<std::int64_t> chosen{0, size - 1};
  for (std::size_t turn = 0; std::ssize(chosen) < count; ++turn)
    chosen.insert(rankings[turn % rankings.size()][turn / rankings.size()]);
  return {chosen.begin(), chosen.end()};
}

struct PlannedCut {
  int axis = 0;
  std::int64_t count = 0;
  double work = infinity;
};

/// The cut that leaves the most slices within the limit, or else the least work.
PlannedCut best_cut(const TracedCall& call, std::int64_t result, double whole, double most_work) {
  PlannedCut best;
  const Dims& shape = call.values[result].shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] <= fewest_slices) continue;
    TracedCall trial = call;
    const double least =
        work_for(trial, Slicer(trial, in_order(fewest_slices)).slices_of(result, axis));
    const double each = (whole - least) / static_cast<double>(shape[axis] - fewest_slices);
    if (each <= 0) continue;
    // Where most of the work is fixed, a quarter more buys further slices cheaply.
    const double more = std::floor((std::max(most_work, 1.25 * least) - least) / each);
    const PlannedCut cut{axis, fewest_slices + static_cast<std::int64_t>(more),
                         least + more * each};
    const bool both_fit = std::max(cut.work, best.work) <= most_work;
    if (both_fit ? cut.count > best.count : cut.work < best.work) best = cut;
  }
  return best;
}

}  // namespace

double work_for(const TracedCall& call, std::int64_t result) {
  const auto size_of_value = [&](std::int64_t i) {
    return static_cast<double>(Shape(call.values[i].shape).elements());
  };
  const std::vector<bool> is_needed = call.needed_for({result});
  double work = 0;
  for (std::int64_t i = 0; i < std::ssize(call.values); ++i) {
    const TracedValue& value = call.values[i];
    if (!is_needed[i] || value.op.empty()) continue;
    const Summands summands = builtin_entries().at(value.op).summands;
    work += size_of_value(i);
    if (summands == Summands::products) {
      // The terms of a product go through vector code, but for those of a convolution's patches.
      const auto columns =
          static_cast<double>(value.shape[value.op == "conv2d" ? 1 : value.shape.size() - 1]);
      const Shape right(call.values[value.operands[1]].shape);
      const auto factors =
          static_cast<double>(value.op == "conv2d" ? right.elements() : right[-1] * right[-2]);
      work += size_of_value(i) * factors / std::max(columns, 1.0) / 128 +
              (size_of_value(value.operands[0]) + size_of_value(value.operands[1])) / 4;
    } else if (summands != Summands::none) {
      work += (summands == Summands::elements ? 1 : 3) * size_of_value(value.operands[0]);
    }
  }
  return work;
}

Listed Sample::of(Listed whole) const {
  for (const auto& [axis, positions] : cuts) {
    const Shape& shape = whole->shape();
    auto part = std::make_shared<HostTensor>(
        TensorSpec{shape.with(axis, std::ssize(positions)), whole->dtype()});
    const std::int64_t run = shape.elements(axis + 1, shape.rank()) * size_of(whole->dtype());
    std::byte* into = part->bytes().data();
    for (std::int64_t outer = 0; outer < shape.elements(0, axis); ++outer) {
      for (const std::int64_t position : positions)
        into = std::copy_n(&whole->bytes()[(outer * shape[axis] + position) * run], run, into);
    }
    whole = part;
  }
  return whole;
}

std::string Sample::relocated(const std::string& text) const {
  if (cuts.empty()) return text;
  std::string told = text;
  if (const std::size_t at = text.find("at ["); at != std::string::npos) {
    const std::size_t end = text.find(']', at);
    std::istringstream numbers(text.substr(at + 4, end - at - 4));
    Dims index;
    for (std::string number; std::getline(numbers, number, ',');)
      index.push_back(std::stoll(number));
    for (const Cut& cut : cuts) index.at(cut.axis) = cut.positions.at(index.at(cut.axis));
    told.replace(at + 3, end - at - 2, to_string(index));
  }
  for (const auto& [axis, positions] : cuts) {
    told += fmt::format(
        "\nonly {} slices along axis {} were judged, and counts, rows and columns "
        "are among those: {}{}",
        positions.size(), axis,
        to_string(std::span(positions).first(std::min<std::size_t>(positions.size(), 64))),
        positions.size() > 64 ? " and more" : "");
  }
  return told;
}

std::vector<Sample> take_samples(TracedCall& call, const std::vector<TypedTensor>& got,
                                 double most_work) {
  std::vector<Sample> samples(call.results.size());
  const double share = most_work / std::sqrt(static_cast<double>(samples.size()));
  for (std::size_t k = 0; k < samples.size(); ++k) {
    std::int64_t& result = call.results[k];
    Listed values = got[k].values;
    Listed& own = call.own_results[k].values;
    for (double work = work_for(call, result); work > share;) {
      const PlannedCut cut = best_cut(call, result, work, share);
      const auto is_cut = [&](const Sample::Cut& earlier) { return earlier.axis == cut.axis; };
      if (cut.work > work / 1.5 || std::ranges::any_of(samples[k].cuts, is_cut)) break;
      const Sample latest{{{cut.axis, worst_slices(*values, *own, cut.axis, cut.count)}}};
      result = Slicer(call, latest.cuts[0].positions).slices_of(result, cut.axis);
      std::tie(values, own, work) = std::tuple(latest.of(values), latest.of(own), cut.work);
      samples[k].cuts.push_back(latest.cuts[0]);
    }
  }
  return samples;
}

}  // namespace lockstep::fuzz
