#include "fuzz/precision/study.h"

#include <list>

#include "common/base/text.h"
#include "fuzz/check/losses.h"
#include "fuzz/precision/runs.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

void keep_larger(double& kept, double value) { kept = std::max(kept, value); }

void widen(std::optional<ValueRange>& range, const std::optional<ValueRange>& more) {
  if (range && more) range = {std::min(range->low, more->low), std::max(range->high, more->high)};
  if (!range) range = more;
}

/// What a study has seen of one node, beyond its figures.
struct NodeStats : Symptoms {
  /// Results are noted last, and win a tie.
  void note(const std::string& subject, const RangeStats& stats, FloatFormat format) {
    if (!stats.range) return;
    const double size = stats.range->largest();
    if (size >= largest.size) largest = {subject, size};
    if (!subject.empty()) largest_operand = std::max(largest_operand, size);
    if (stats.smallest >= smallest_normal(format)) return;
    smallest = faintest ? std::min(smallest, stats.smallest) : stats.smallest;
    if (!faintest || size <= faintest->size) faintest = {subject, size};
  }

  /// Its effect, if the format had the exponents of `float32`.
  double effect_in_range = 0;
  std::set<int> takers;
};

class Study {
 public:
  Study(const std::vector<Network>& networks, const std::vector<VariedSample>& variations,
        const StudyOptions& options)
      : options_(options),
        mode_{{options.format},
              options.narrow_sums ? RoundingMode::Rounds::everywhere
                                  : RoundingMode::Rounds::at_nodes},
        runner_(options.make_engine()),
        record_{.format = options.format,
                .narrow_sums = options.narrow_sums,
                .tolerance = options.tolerance,
                .samples = std::ssize(networks)} {
    // Twice, since a later sample may bring new nodes.
    for (const Network& network : networks) const Wiring numbering(network, nodes());
    for (const Network& network : networks) samples_.push_back({{network, nodes()}});
    for (const VariedSample& varied : variations) {
      Sample& sample = waiting_.emplace_back(Sample{{varied.network, nodes()}, &varied});
      sample.outputs = runner_.run(sample.wiring, NodeSet(nodes().size()), {});
      variations_.push_back(&sample);
    }
    stats_.resize(nodes().size());
  }

  PrecisionRecord run() {
    note_inputs();
    for (Sample& sample : samples_) survey(sample);
    const NodeSet narrow = verified_cure();
    NodeSet kept = free_nodes();
    for (std::size_t node = 0; node < kept.size(); ++node) {
      kept[node] = kept[node] && !narrow[node];
      if (kept[node]) record_.keep_float32.push_back(nodes()[node].name);
    }
    for (const Sample& sample : samples_) {
      options_.on_progress("comparing with float64");
      follow_errors(sample, narrow);
      try_wider_range(sample, kept);
    }
    note_variations(narrow);
    explain(kept);
    count_bytes(samples_.front().wiring, narrow);
    return record_;
  }

 private:
  struct Sample {
    Wiring wiring;
    const VariedSample* varied = nullptr;
    /// In `float32`.
    std::vector<HostTensor> outputs;

    double error_of(const std::vector<HostTensor>& got) const {
      double error = 0;
      for (std::size_t i = 0; i < got.size(); ++i)
        keep_larger(error, relative_error(got[i], outputs[i]));
      return varied != nullptr ? varied->counted(error) : error;
    }
  };

  std::vector<NodePrecision>& nodes() { return record_.nodes; }

  NodeSet free_nodes() {
    return collect<bool>(nodes(), [](const NodePrecision& node) { return !node.is_fixed; });
  }
  NodeSet only(std::span<const int> chosen) const {
    NodeSet set(stats_.size());
    for (const int node : chosen) set[node] = true;
    return set;
  }
  /// The likeliest culprits come first.
  std::vector<int> ranked_by_effect(const NodeSet& set) {
    std::vector<int> ranked;
    for (int node = 0; node < std::ssize(set); ++node) {
      if (set[node]) ranked.push_back(node);
    }
    std::ranges::stable_sort(ranked, std::greater{},
                             [&](int node) { return nodes()[node].effect; });
    return ranked;
  }

  /// What each node holds, and what it does when it alone is narrow.
  void survey(Sample& sample) {
    const Wiring& wiring = sample.wiring;
    const std::vector<Tensor> plain = runner_.plain_values(wiring);
    sample.outputs =
        collect<HostTensor>(wiring.graph().outputs(), [&](Id id) { return plain[id].read(); });
    std::map<Id, RangeStats> counted;
    const auto count = [&](int number, Id value, const std::string& subject) -> const RangeStats& {
      if (!counted.contains(value))
        counted.try_emplace(value, plain[value].read(), options_.format);
      const RangeStats& stats = counted.at(value);
      nodes()[number].overflows += stats.overflows;
      nodes()[number].underflows += stats.zeroed;
      stats_[number].note(subject, stats, options_.format);
      return stats;
    };

    for (int number = 0; number < std::ssize(nodes()); ++number) {
      NodePrecision& node = nodes()[number];
      for (const Id value : wiring.operands[number]) {
        const bool is_weight = wiring.network.weights.contains(value);
        const RangeStats& stats =
            count(number, value, fmt::format("takes {}, which ", quote(wiring.name_of(value))));
        if (is_weight) widen(node.weights, stats.range);
        if (wiring.maker[value] != Wiring::no_node)
          stats_[wiring.maker[value]].takers.insert(number);
      }
      for (const Id value : wiring.results[number])
        widen(node.values, count(number, value, "").range);
    }
    measure_effects(sample, plain);
  }

  void measure_effects(const Sample& sample, const std::vector<Tensor>& plain) {
    const Wiring& wiring = sample.wiring;
    std::vector<double> added(nodes().size());
    const auto note_result = [&](Id id, const Tensor& value) {
      keep_larger(added[wiring.maker[id]], relative_error(value.read(), plain[id].read()));
    };
    runner_.run(wiring, free_nodes(), {mode_.rounding, mode_.rounds, true}, note_result, plain);

    std::vector<int> measured;
    for (int number = 0; number < std::ssize(nodes()); ++number) {
      if (!nodes()[number].is_fixed && !wiring.results[number].empty()) measured.push_back(number);
    }
    const auto added_errors = collect<double>(measured, [&](int node) { return added[node]; });
    const auto effects = effects_of(measured, added_errors, [&](std::span<const int> narrow) {
      options_.on_progress(fmt::format("measuring node {} of {}", narrow[0] + 1, nodes().size()));
      return sample.error_of(runner_.run(wiring, only(narrow), mode_, {}, plain));
    });
    for (std::size_t i = 0; i < measured.size(); ++i) {
      keep_larger(nodes()[measured[i]].added_error, added_errors[i]);
      keep_larger(nodes()[measured[i]].effect, effects[i]);
    }
  }

  /// An engine that rounds at every node, and one that fuses.
  std::array<RoundingMode, 2> engine_models() const {
    return {mode_, RoundingMode{mode_.rounding, RoundingMode::Rounds::at_borders}};
  }

  bool holds(const NodeSet& narrow) {
    options_.on_progress(fmt::format("trying {} narrow nodes", std::ranges::count(narrow, true)));
    for (const RoundingMode& mode : engine_models()) {
      for (auto sample = samples_.begin(); sample != samples_.end(); ++sample) {
        if (sample->error_of(runner_.run(sample->wiring, narrow, mode)) <= options_.tolerance)
          continue;
        // It is the likeliest to fail the next try too.
        samples_.splice(samples_.begin(), samples_, sample);
        return false;
      }
    }
    return true;
  }

  /// That of independent roundings, each with its own effect.
  double expected_error(const NodeSet& narrow) {
    double error = 0;
    for (std::size_t node = 0; node < narrow.size(); ++node)
      error = std::hypot(error, narrow[node] ? nodes()[node].effect : 0);
    return error;
  }

  bool passes_verifier(const NodeSet& narrow) {
    if (!options_.verifier) return true;
    record_.verified_on = options_.verifier->info().device;
    options_.on_progress("verifying on " + record_.verified_on);
    record_.verified_error = error_on_verifier(narrow);
    return record_.verified_error <= options_.tolerance;
  }

  /// Makes a sample of the variation on which the cure fails worst. False if it fails on none.
  bool adopt_counterexample(const NodeSet& narrow) {
    options_.on_progress("trying the cure on other inputs");
    auto worst = waiting_.end();
    double worst_error = options_.tolerance;
    for (auto sample = waiting_.begin(); sample != waiting_.end(); ++sample) {
      for (const RoundingMode& mode : engine_models()) {
        const double error = sample->error_of(runner_.run(sample->wiring, narrow, mode));
        if (error > worst_error) std::tie(worst, worst_error) = std::tie(sample, error);
      }
    }
    if (worst == waiting_.end()) return false;
    survey(*worst);
    samples_.splice(samples_.begin(), waiting_, worst);
    return true;
  }

  /// With an `aim`, the expected error must be within that too.
  NodeSet cure_for_samples(std::optional<double>& aim) {
    const std::vector<int> ranked = ranked_by_effect(free_nodes());
    NodeSet mild = free_nodes();
    for (const int node : ranked) mild[node] = !(nodes()[node].effect > options_.tolerance);
    // Many small errors add up. Of the sets that are tried, some would hold by luck alone, and
    // not on an engine whose roundings fall differently.
    if (!aim && !holds(free_nodes()) && !holds(mild)) aim = options_.tolerance;
    return find_cure(ranked, nodes().size(), [&](const NodeSet& tried) {
      return (!aim || expected_error(tried) <= *aim) && holds(tried);
    });
  }

  NodeSet verified_cure() {
    const double tolerance = options_.tolerance;
    for (std::optional<double> aim;;) {
      NodeSet narrow = cure_for_samples(aim);
      if (adopt_counterexample(narrow)) continue;
      if (passes_verifier(narrow) || (aim && *aim < tolerance / 4)) return narrow;
      aim = aim ? *aim / 2 : tolerance;
    }
  }

  /// Against its own `float32`, since engines may differ on a quantised value or a tie.
  double error_on_verifier(const NodeSet& narrow) {
    MixedRunner runner(options_.verifier);
    const RoundingMode for_real{mode_.rounding, RoundingMode::Rounds::in_storage};
    double error = 0;
    for (const std::list<Sample>* list : {&samples_, &waiting_}) {
      for (const Sample& sample : *list) {
        const Sample there{sample.wiring, sample.varied,
                           runner.run(sample.wiring, NodeSet(narrow.size()), for_real)};
        keep_larger(error, there.error_of(runner.run(sample.wiring, narrow, for_real)));
      }
    }
    return error;
  }

  void note_inputs() {
    std::map<std::string, Listed> first_values;
    for (const std::list<Sample>* list : {&samples_, &waiting_}) {
      for (const Sample& sample : *list) {
        for (const Input& input : sample.wiring.graph().inputs()) {
          if (!sample.wiring.network.inputs.contains(input.id)) continue;
          const Listed values = input.values();
          const auto [first, is_new] = first_values.emplace(input.name, values);
          if (is_new) record_.inputs.push_back({input.name, input.spec.dtype == DType::float32});
          TriedInput& tried = *std::ranges::find(record_.inputs, input.name, &TriedInput::name);
          tried.is_varied |= *values != *first->second;
          widen(tried.values, finite_range(*values));
        }
      }
    }
  }

  void note_variations(const NodeSet& narrow) {
    for (const Sample* sample : variations_) {
      const auto error_with = [&](const NodeSet& set) {
        return sample->error_of(runner_.run(sample->wiring, set, mode_));
      };
      const double error = error_with(free_nodes());
      const double when_mixed = narrow == free_nodes() ? error : error_with(narrow);
      record_.variations.push_back(
          {sample->varied->change, sample->varied->must_only_be_finite, error, when_mixed});
      keep_larger(record_.error, error);
      keep_larger(record_.error_when_mixed, when_mixed);
    }
  }

  void follow_errors(const Sample& sample, const NodeSet& narrow) {
    const Wiring& wiring = sample.wiring;
    std::map<Id, HostTensor> truth;
    run_in_float64(wiring.graph(), builtin_entries(), [&](Id id, const Operand& value) {
      const int maker = wiring.maker[id];
      if (maker != Wiring::no_node && wiring.results[maker].contains(id))
        truth[id] = as_tensor(value);
    });
    const auto error_with = [&](const NodeSet& set, double NodePrecision::*figure) {
      return sample.error_of(runner_.run(wiring, set, mode_, [&](Id id, const Tensor& value) {
        keep_larger(nodes()[wiring.maker[id]].*figure, relative_error(value.read(), truth.at(id)));
      }));
    };
    keep_larger(record_.error, error_with(free_nodes(), &NodePrecision::error_so_far));
    keep_larger(record_.error_when_mixed, error_with(narrow, &NodePrecision::error_when_mixed));
  }

  /// Whether it is the format's range or its digits that each kept node cannot do with.
  void try_wider_range(const Sample& sample, const NodeSet& kept) {
    const std::vector<Tensor> plain = runner_.plain_values(sample.wiring);
    const RoundingMode in_range{{options_.format, false}, mode_.rounds};
    for (std::size_t runs = 0; const int number : ranked_by_effect(kept)) {
      const NodePrecision& node = nodes()[number];
      NodeStats& seen = stats_[number];
      if (node.overflows > 0) continue;
      if ((!seen.faintest && !options_.narrow_sums) || ++runs > most_runs) {
        seen.effect_in_range = node.effect;
        continue;
      }
      keep_larger(
          seen.effect_in_range,
          sample.error_of(runner_.run(sample.wiring, only({&number, 1}), in_range, {}, plain)));
      // Sums of values that are not faint can leave the range only at its top.
      seen.overflows =
          options_.narrow_sums && seen.largest.size > 1 && seen.effect_in_range < node.effect / 4;
    }
  }

  /// Gives a cause to each node that is `kept`, and words to those and to any that overflows.
  void explain(const NodeSet& kept) {
    const FloatFormat format = options_.format;
    // For each node, the one in which its digits cancel. That comes later, so this goes backwards.
    std::vector<std::optional<Symptoms::Extremum>> cancelled_in(kept.size());
    for (auto number = std::ssize(kept); number-- > 0;) {
      NodePrecision& node = nodes()[number];
      NodeStats& seen = stats_[number];
      seen.overflows |= node.overflows > 0;
      if (!kept[number]) {
        if (seen.overflows && !node.is_fixed) node.message = classify(seen, format, "").second;
        continue;
      }
      seen.underflows = seen.effect_in_range < node.effect / 4;
      seen.largest_result = node.values.value_or(ValueRange()).largest();
      seen.error = node.added_error;
      for (const int taker : seen.takers) {
        const auto& later = cancelled_in[taker];
        if (later && seen.largest_result > cancelling * later->size) seen.cancelled_in = later;
      }
      std::tie(node.cause, node.message) = classify(
          seen, format,
          fmt::format("is rounded by {} of its largest value, which alone moves the outputs by {}",
                      rough_number(node.added_error), rough_number(node.effect)));
      const bool cancels_here = node.cause == Cause::cancellation && seen.cancels(format);
      cancelled_in[number] =
          cancels_here ? Symptoms::Extremum{node.name, seen.largest_result} : seen.cancelled_in;
    }
  }

  void count_bytes(const Wiring& wiring, const NodeSet& narrow) {
    const auto add = [&](Footprint& bytes, Id value, std::int64_t halves) {
      const std::int64_t whole = wiring.graph().spec_of(value).bytes();
      bytes = {bytes.float32 + whole, bytes.mixed + whole * halves / 2};
    };
    // A weight that nodes of both kinds take is there twice.
    std::map<Id, std::int64_t> halves_of_weight;
    for (std::size_t node = 0; node < narrow.size(); ++node) {
      for (const Id value : wiring.operands[node]) {
        if (wiring.network.weights.contains(value)) halves_of_weight[value] |= narrow[node] ? 1 : 2;
      }
      for (const Id value : wiring.results[node])
        add(record_.value_bytes, value, narrow[node] && wiring.is_stored[value] ? 1 : 2);
    }
    for (const auto& [value, halves] : halves_of_weight) {
      if (!wiring.network.integer_weights.contains(wiring.network.weights.at(value)))
        add(record_.weight_bytes, value, halves);
    }
  }

  const StudyOptions& options_;
  RoundingMode mode_;
  MixedRunner runner_;
  PrecisionRecord record_;
  /// Those that are surveyed and searched on, and the variations that no cure has failed yet.
  std::list<Sample> samples_;
  std::list<Sample> waiting_;
  /// In either list.
  std::vector<const Sample*> variations_;
  std::vector<NodeStats> stats_;
};

}  // namespace

PrecisionRecord study_precision(const std::vector<Network>& samples,
                                const std::vector<VariedSample>& variations,
                                const StudyOptions& options) {
  require(!samples.empty(), "there is no sample to study");
  require(options.tolerance > 0 && std::isfinite(options.tolerance),
          "the tolerance must be a number above 0");
  return Study(samples, variations, options).run();
}

}  // namespace lockstep::fuzz
