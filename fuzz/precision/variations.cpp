#include "fuzz/precision/variations.h"

#include "common/base/text.h"
#include "fuzz/precision/input_uses.h"
#include "fuzz/precision/runs.h"

namespace lockstep::fuzz {
namespace {

/// Where a counter starts, if nothing bounds it. They are odd, so that `float16` must round
/// the larger ones, and the last is beyond its range.
constexpr std::array<double, 6> counter_starts{1, 237, 999, 3001, 30'011, 100'003};
/// Any counter may get this far. Beyond it, the outputs must stay at their usual size, or the
/// integer is more likely a factor that never grows so large.
constexpr double usual_count = 3001;
constexpr double usual_growth = 16;
/// No table has more rows.
constexpr double most_rows = 1 << 24;
constexpr int float_variations = 3;

HostTensor mapped(const HostTensor& given, auto value_at) {
  HostTensor values(given.spec());
  const bool is_whole = given.dtype() != DType::float32;
  for (std::int64_t i = 0; i < values.elements(); ++i) {
    const double value = value_at(i);
    values.set(i, is_whole ? std::round(value) : value);
  }
  return values;
}

HostTensor filled_like(const HostTensor& given, double value) {
  return mapped(given, [&](std::int64_t) { return value; });
}

bool every_value(const HostTensor& values, auto test) {
  for (std::int64_t i = 0; i < values.elements(); ++i) {
    if (!test(values.at(i))) return false;
  }
  return true;
}

bool is_whole(const HostTensor& values) {
  return every_value(values, [](double x) { return x == std::round(x); });
}

/// The length of the last axis, passing over any of size 1.
std::int64_t row_length(const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) return shape[axis];
  }
  return 1;
}

/// Positions rise along a row, and a batch of lengths or time steps is one short row.
bool looks_like_counts(const HostTensor& values) {
  const Shape& shape = values.shape();
  if (shape.rank() <= 1 && values.elements() <= 8) return true;
  const std::int64_t length = shape[shape.rank() - 1];
  for (std::int64_t i = 1; i < values.elements(); ++i) {
    if (i % length != 0 && values.at(i) < values.at(i - 1)) return false;
  }
  return shape.rank() <= 3;
}

bool has_in_name(std::string name, std::initializer_list<std::string_view> words) {
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  // So that a word can ask for the start or the end of a part.
  name = "_" + name + "_";
  return std::ranges::any_of(words,
                             [&](auto word) { return name.find(word) != std::string::npos; });
}

/// Turned by a part of its second last axis. That is a side of a picture in either layout, and the
/// time of a cache, so each channel keeps its own values.
HostTensor rolled(const HostTensor& given, int round) {
  const Shape& shape = given.shape();
  if (shape.rank() < 4) return given;
  const std::int64_t stride = shape[shape.rank() - 1];
  const std::int64_t lines = shape[shape.rank() - 2];
  const std::int64_t plane = lines * stride;
  const std::int64_t shift = (lines * round / (float_variations + 1) + 1) * stride;
  return mapped(given,
                [&](std::int64_t i) { return given.at(i / plane * plane + (i + shift) % plane); });
}

std::string span_text(const HostTensor& values) {
  const ValueRange range = finite_range(values).value_or(ValueRange());
  return range.low == range.high
             ? "at " + rough_number(range.low)
             : fmt::format("from {} to {}", rough_number(range.low), rough_number(range.high));
}

class Variations {
 public:
  Variations(const Network& sample, FloatFormat format, std::shared_ptr<Engine> engine)
      : sample_(sample), format_(format), engine_(std::move(engine)), usual_(sample, {}, engine_) {
    for (const Input& input : sample.graph.inputs()) {
      if (!sample.inputs.contains(input.id))
        has_huge_constant_ |= RangeStats(*input.values(), format).overflows > 0;
    }
  }

  std::vector<VariedSample> of(const std::vector<FreeInput>& inputs) {
    std::vector<Subject> subjects;
    for (const FreeInput& free : inputs) {
      const Input& input = *std::ranges::find(sample_.graph.inputs(), free.name, &Input::name);
      const Listed values = input.values();
      if (const std::optional<ValueRange> seen = finite_range(*values))
        subjects.push_back({free, input, *values, *seen, InputUses(sample_, input.id)});
    }
    for (int round = 1; round <= float_variations; ++round) vary_floats(subjects, round);
    for (const Subject& subject : subjects)
      subject.is_float() ? vary_float(subject) : vary_integer(subject);
    return std::move(found_);
  }

 private:
  struct Subject {
    bool is_float() const { return values.dtype() == DType::float32; }
    bool is_binary() const {
      return every_value(values, [](double x) { return x == 0 || x == 1; });
    }
    bool is_counter() const {
      return uses.is_angle || (!has_in_name(free.name, {"mask"}) &&
                               has_in_name(free.name, {"position", "_pos_", "step", "offset",
                                                       "length", "len_", "lens_"}));
    }
    const Graph::Random* drawn() const { return std::get_if<Graph::Random>(&input.source); }
    /// What the user or the type allows.
    ValueRange limits() const {
      const double top = std::min<double>(largest_finite(free.type), INT32_MAX);
      const ValueRange of_type{std::max<double>(info_of(free.type).least_integer, INT32_MIN), top};
      if (!free.range) return is_float() ? ValueRange{-infinity, infinity} : of_type;
      return is_float() ? *free.range
                        : ValueRange{std::max(std::ceil(free.range->low), of_type.low),
                                     std::min(std::floor(free.range->high), of_type.high)};
    }
    bool allows(double value) const {
      return value >= limits().low && value <= limits().high &&
             (is_float() || value == std::round(value));
    }

    const FreeInput& free;
    const Input& input;
    HostTensor values;
    ValueRange seen;
    InputUses uses;
  };
  enum class Demand : std::uint8_t { tolerance, tolerance_if_in_scale, finite };

  void vary_float(const Subject& subject) {
    const HostTensor& values = subject.values;
    if (subject.seen.low < -largest_finite(format_)) {
      // It is a mask to be added, and brings its own constant.
      pad(subject, values, subject.seen.low, Demand::finite);
    } else if (has_huge_constant_ && subject.is_binary()) {
      // Only such a constant can turn a row of padded floats into infinities.
      pad_mask(subject, Demand::finite);
    } else if (has_huge_constant_ && subject.uses.is_compared) {
      pad_with_markers(subject, Demand::finite);
    }
    if (subject.seen.largest() == 0 && has_in_name(subject.free.name, {"mask"}))
      pad(subject, values, -largest_finite(ElementType::float32), Demand::finite);
    if (subject.free.range && subject.seen.low < subject.seen.high) {
      stretch(subject);
    } else if (subject.free.range ||
               (subject.is_counter() && is_whole(values) && looks_like_counts(values))) {
      count(subject, true);
    }
  }

  void vary_integer(const Subject& subject) {
    const HostTensor& values = subject.values;
    const InputUses& uses = subject.uses;
    const std::optional<ValueRange>& range = subject.free.range;
    const bool is_short = size_of(subject.free.type) <= 2;
    // Drawn integers are 0 or 1, whatever they stand for.
    const bool is_wider = range ? range->low < 0 || range->high > 1
                                : is_short && subject.drawn() && values.shape().rank() >= 3;
    if (values.dtype() == DType::boolean ||
        (subject.is_binary() && !is_wider && !subject.is_counter() && !uses.is_index &&
         values.elements() > 1)) {
      pad_mask(subject, Demand::tolerance);
      return;
    }
    if (uses.is_compared)
      pad_with_markers(subject, uses.is_index ? Demand::tolerance : Demand::finite);
    if (uses.is_index) {
      pick_rows(subject);
    } else if (subject.is_counter() || values.elements() == 1 ||
               (!is_short && looks_like_counts(values))) {
      count(subject, subject.is_counter() || !subject.is_binary());
    } else if (is_short || range) {
      stretch(subject);
    }
  }

  /// Values like the sample's, which round differently.
  void vary_floats(const std::vector<Subject>& subjects, int round) {
    std::map<Id, HostTensor> changed;
    for (const Subject& subject : subjects) {
      HostTensor values = rolled(subject.values, round);
      if (subject.is_float() && subject.drawn()) {
        Input redrawn = subject.input;
        std::get<Graph::Random>(redrawn.source).seed += 1000 * round;
        values = *redrawn.values();
      } else if (subject.is_float() && !is_whole(values)) {
        // One factor for all keeps the relations between inputs, and makes no value larger.
        const double factor = 1 - round / 293.0;
        values = mapped(values, [&](std::int64_t i) { return values.at(i) * factor; });
      }
      if (values != subject.values &&
          every_value(values, [&](double x) { return !subject.free.range || subject.allows(x); }))
        changed.emplace(subject.input.id, std::move(values));
    }
    if (!changed.empty())
      offer({with(changed), fmt::format("other values like the sample's ({})", round)});
  }

  void pad_mask(const Subject& mask, Demand demand) {
    // Masks come with either meaning, but a row mostly starts with what is real.
    const double real = mask.drawn() ? 1 : mask.values.at(0);
    const HostTensor unpadded = filled_like(mask.values, real);
    offer(mask, unpadded, "all " + rough_number(real), demand);
    pad(mask, unpadded, 1 - real, demand);
    lengthen(mask);
  }

  void pad_with_markers(const Subject& subject, Demand demand) {
    constexpr std::size_t most_markers = 3;
    std::set<double> markers{0};
    for (const double marker : subject.uses.markers) {
      if (markers.size() <= most_markers) markers.insert(marker);
    }
    for (const double marker : markers)
      pad(subject, subject.values, marker,
          subject.uses.markers.contains(marker) ? demand : Demand::finite);
  }

  /// Under a causal mask, padding at the start leaves rows that see nothing else.
  void pad(const Subject& subject, const HostTensor& real, double padding, Demand demand) {
    if (!subject.allows(padding)) return;
    const std::int64_t length = row_length(real.shape());
    const std::string number = rough_number(padding);
    for (const bool is_at_end : {true, false}) {
      if (length == 1) break;
      const HostTensor values = mapped(real, [&](std::int64_t i) {
        const std::int64_t place = is_at_end ? length - 1 - i % length : i % length;
        // All but one, so that the padding also covers the new tokens of a call with a cache.
        return place < (is_at_end ? length / 2 : length - 1) ? padding : real.at(i);
      });
      offer(subject, values,
            fmt::format("padded with {} at the {}", number, is_at_end ? "end" : "start"),
            is_at_end ? demand : Demand::finite);
    }
    offer(subject, filled_like(real, padding), "all " + number, Demand::finite);
  }

  void pick_rows(const Subject& index) {
    const InputUses& uses = index.uses;
    const double low = std::max(index.limits().low, 0.0);
    const double unguarded = std::max(static_cast<double>(uses.rows) - 1, index.seen.high);
    const double high = highest_valid(
        index, std::min(index.limits().high, sample_.guards.empty() ? unguarded : most_rows));
    if (low > high) return;
    // Each draw starts with a row that chance would miss.
    for (std::int64_t seed = 0;
         const double first : {high, static_cast<double>(uses.largest_row)}) {
      HostTensor values =
          *Input{"", index.values.spec(), Graph::Random{++seed, low, high}}.values();
      values.set(0, std::clamp(first, low, high));
      offer(index, values, span_text(values), Demand::tolerance);
    }
  }

  /// Moves all of its values up together.
  void count(const Subject& counter, bool is_sure) {
    const double span = counter.seen.high - counter.seen.low;
    const double low = counter.free.range ? counter.limits().low : 0;
    const double high =
        highest_valid(counter, counter.free.range
                                   ? counter.limits().high
                                   : std::min(counter.limits().high, counter_starts.back() + span));
    if (low > high) return;
    const double last = std::max(high - span, low);
    std::set<double> starts;
    for (const double start : counter_starts) starts.insert(std::clamp(start, low, last));
    if (counter.free.range) {
      for (const double share : {0.0, 0.237, 0.618, 0.903, 1.0})
        starts.insert(std::lerp(low, last, share));
    }
    for (const double start : starts) {
      const HostTensor values = mapped(counter.values, [&](std::int64_t i) {
        return std::min(counter.values.at(i) - counter.seen.low + start, high);
      });
      const bool is_expected = counter.free.range || (is_sure && start <= usual_count);
      offer(counter, values, span_text(values),
            is_expected ? Demand::tolerance : Demand::tolerance_if_in_scale);
    }
  }

  /// Spreads its values over all that it may hold, as for a dark picture or a quiet sound.
  void stretch(const Subject& data) {
    const double low = data.limits().low;
    const double high = highest_valid(data, data.limits().high);
    if (low > high) return;
    const double span = data.seen.high - data.seen.low;
    const HostTensor values =
        data.drawn() || span == 0
            ? *Input{"", data.values.spec(), Graph::Random{1, low, high}}.values()
            : mapped(data.values, [&](std::int64_t i) {
                return std::lerp(low, high, (data.values.at(i) - data.seen.low) / span);
              });
    offer(data, values, span_text(values), Demand::tolerance);
  }

  /// A running sum of a mask counts positions, and only a longer row would make it large. That
  /// would cost too much, so the sum starts higher.
  void lengthen(const Subject& mask) {
    if (!mask.free.can_grow || mask.uses.running_sums.empty()) return;
    for (const double earlier : {counter_starts[2], usual_count, counter_starts.back()}) {
      std::vector<Input> inputs = sample_.graph.inputs();
      std::vector<Step> steps = sample_.graph.steps();
      std::vector<Network::Node> nodes = sample_.nodes;
      Id unused = sample_.graph.value_count();
      for (const Id sum : mask.uses.running_sums) {
        const auto step = std::ranges::find(steps, sum, &Step::result);
        const auto node = nodes.begin() + (step - steps.begin());
        inputs.push_back(
            {"", {{}, sample_.graph.spec_of(sum).dtype}, Graph::Fill{earlier}, unused++});
        Step raised{"add", {unused, inputs.back().id}, {}, std::exchange(step->name, ""), sum};
        step->result = unused++;
        nodes.insert(node, Network::Node(*node));
        steps.insert(step + 1, std::move(raised));
      }
      offer(
          {sample_.with_graph({inputs, steps, sample_.graph.outputs(), sample_.graph.ops()}, nodes),
           fmt::format("{} counted as if {} places came before", quote(mask.free.name),
                       rough_number(earlier))},
          earlier > usual_count);
    }
  }

  /// The model's guards know where its tables end.
  double highest_valid(const Subject& subject, double high) const {
    const auto holds = [&](double value) {
      return is_valid(with({{subject.input.id, filled_like(subject.values, value)}}));
    };
    double valid = subject.seen.high;
    if (high <= valid || subject.is_float() || holds(high)) return high;
    while (high - valid > 1) {
      const double middle = std::floor((valid + high) / 2);
      (holds(middle) ? valid : high) = middle;
    }
    return valid;
  }

  /// It runs only what the guards need, which is seldom a layer.
  bool is_valid(const Network& network) const {
    if (network.guards.empty()) return true;
    const std::vector<bool> needed = needed_for(network.graph, network.guards);
    std::vector<Input> inputs = network.graph.inputs();
    std::vector<Step> steps = network.graph.steps();
    std::erase_if(inputs, [&](const Input& input) { return !needed[input.id]; });
    std::erase_if(steps, [&](const Step& step) { return !needed[step.result]; });
    const NamedTensors results =
        Graph(inputs, steps, network.guards, network.graph.ops()).run(engine_);
    return std::ranges::all_of(results,
                               [](const auto& guard) { return guard.second.read().at(0) != 0; });
  }

  Network with(const std::map<Id, HostTensor>& changed) const {
    const Graph& graph = sample_.graph;
    std::vector<Input> inputs = graph.inputs();
    for (Input& input : inputs) {
      if (changed.contains(input.id))
        input.source = std::make_shared<const HostTensor>(changed.at(input.id));
    }
    return sample_.with_graph({inputs, graph.steps(), graph.outputs(), graph.ops()}, sample_.nodes);
  }

  void offer(const Subject& subject, const HostTensor& values, const std::string& change,
             Demand demand) {
    std::vector<HostTensor>& earlier = offered_[subject.input.id];
    if (values == subject.values || std::ranges::count(earlier, values) > 0 ||
        !every_value(values, [&](double x) { return std::isnan(x) || subject.allows(x); }))
      return;
    earlier.push_back(values);
    offer({with({{subject.input.id, values}}), quote(subject.free.name) + " " + change,
           demand == Demand::finite},
          demand == Demand::tolerance_if_in_scale);
  }

  void offer(VariedSample varied, bool must_be_in_scale = false) {
    if (!is_valid(varied.network)) return;
    const DryRun run(varied.network, {}, engine_);
    if (run.without_numbers || run.flaws > usual_.flaws) return;
    for (std::size_t i = 0; must_be_in_scale && i < run.outputs.size(); ++i) {
      const double size = finite_range(run.outputs[i]).value_or(ValueRange()).largest();
      const double usual = finite_range(usual_.outputs[i]).value_or(ValueRange()).largest();
      if (size > usual * usual_growth || size < usual / usual_growth) return;
    }
    found_.push_back(std::move(varied));
  }

  const Network& sample_;
  FloatFormat format_;
  std::shared_ptr<Engine> engine_;
  DryRun usual_;
  /// Whether it has a constant beyond the format's range, as most masks do.
  bool has_huge_constant_ = false;
  std::map<Id, std::vector<HostTensor>> offered_;
  std::vector<VariedSample> found_;
};

}  // namespace

std::vector<VariedSample> variations_of(const Network& sample, const std::vector<FreeInput>& inputs,
                                        FloatFormat format, const std::shared_ptr<Engine>& engine) {
  if (inputs.empty()) return {};
  return Variations(sample, format, engine).of(inputs);
}

}  // namespace lockstep::fuzz
