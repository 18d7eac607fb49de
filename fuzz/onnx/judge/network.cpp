// No range says anything after a hundred layers, so a network is judged a few nodes at a time. Each
// value that is exposed for that keeps the optimiser from fusing across it.

#include <ranges>
#include <set>

#include "common/base/text.h"
#include "fuzz/onnx/judge/trial.h"

namespace lockstep::fuzz {
namespace {

using Places = std::vector<std::size_t>;

/// Long enough for a layer norm that is written out in steps.
constexpr int region_depth = 10;
/// The outputs as shipped may be this much further from the truth than those of any proven run,
/// and than this share of their largest value.
constexpr double shipped_margin = 32;
constexpr double least_shipped_error = 0x1p-14;

Names without(Names names, const Names& others) {
  std::erase_if(names, [&](const auto& name) { return std::ranges::count(others, name) > 0; });
  return names;
}

class NetworkTrial {
 public:
  NetworkTrial(const Trial& trial, Verdict& verdict, EngineTally& tally)
      : trial_(trial), verdict_(verdict), tally_(tally) {
    for (const Input& input : specimen_.inputs()) varying_.insert(input.name);
    for (const ModelValue& value : specimen_.transcript().outputs) {
      const std::optional<std::size_t> maker = specimen_.maker_of(value.name);
      if (maker) made_.push_back(value.name);
    }
    std::ranges::stable_sort(made_, {},
                             [&](const auto& name) { return specimen_.value(name).value; });
    for (const std::string& name : made_) {
      const lowering::Node& node = maker(name);
      if (node.op == "If" ||
          (node.op != "Shape" && std::ranges::any_of(node.inputs, [&](const auto& input) {
             return varying_.contains(input);
           })))
        varying_.insert(name);
    }
    // What is constant is folded away, and stays so.
    std::erase_if(made_, [&](const auto& name) { return !varying_.contains(name); });
  }

  void run() {
    const Hearing shipped = trial_.only_run({});
    if (!shipped.is_right()) return report_refusal(shipped);
    judge_nodes(shipped);
    for (const auto& [output, answer] : trial_.test_case.expect.answers) {
      const std::optional<Finding> miss = compare_with_answer(*shipped.values.at(output), answer);
      if (miss && !has_findings_) report(*miss, {specimen_.maker_of(output).value_or(0)});
    }
  }

 private:
  void judge_nodes(const Hearing& shipped) {
    const Hearing each = trial_.by_regions(without(made_, outputs_));
    list_layers(each);
    if (has_findings_) return;

    std::vector<Hearing> proven;
    if (!each.refusal) proven.push_back(each);
    // Those very outputs are proven.
    if (!each.refusal && gives_the_same(each, shipped)) return;
    for (const Names& cuts : staggered_cuts()) {
      Hearing hearing = trial_.by_regions(cuts);
      if (const Hearing::Seen* wrong = hearing.first_wrong()) return report_region(cuts, *wrong);
      if (!hearing.refusal) proven.push_back(std::move(hearing));
    }
    if (proven.empty()) {
      verdict_.reason = trial_.runner.name() + ": it refuses the model once values are exposed: " +
                        each.refusal.value().message;
    } else if (std::ranges::none_of(
                   proven, [&](const Hearing& run) { return gives_the_same(run, shipped); })) {
      judge_shipped(shipped, proven);
    }
  }

  const lowering::Node& maker(const std::string& name) const {
    return specimen_.nodes()[specimen_.maker_of(name).value()];
  }

  Finding& report(Finding finding, const Places& culprits) {
    has_findings_ = true;
    return verdict_.findings.emplace_back(trial_.blamed(std::move(finding), culprits));
  }

  void report_refusal(const Hearing& shipped) {
    const std::optional<Finding> found = trial_.finding_in(shipped);
    if (!found) {
      verdict_.reason = trial_.runner.name() + ": " + shipped.refusal.value().message;
      return;
    }
    Finding& finding = report(*found, {specimen_.nodes().size() - 1});
    std::tie(finding.op, finding.node, finding.nodes) =
        std::tuple("Model", "", Names{trial_.test_case.name});
    if (trial_.engine.support().optimiser)
      finding.needs_optimiser = trial_.only_run({}, false).is_right();
  }

  void list_layers(const Hearing& each) {
    std::set<std::size_t> listed;
    for (const Hearing::Seen& seen : each.seen) {
      const std::optional<std::size_t> place = specimen_.maker_of(seen.name);
      const Assessment& assessment = seen.assessment;
      if (!assessment.finding) note_passed(trial_, seen, verdict_, tally_);
      if (assessment.finding) report(*assessment.finding, {place.value_or(0)});
      if (!place || !listed.insert(*place).second) continue;
      const lowering::Node& node = specimen_.nodes()[*place];
      const auto step = static_cast<std::int64_t>(*place) + 1;
      verdict_.layers.push_back(
          {step, node.name, node.op, trial_.runner.name(), {}, 0, assessment.error.share});
      if (assessment.finding) continue;
      const bool is_expected = trial_.test_case.expect.answers.contains(seen.name);
      if (assessment.weak || (!is_expected && lacks_numbers(*each.values.at(seen.name)))) {
        leave_unproven(trial_, each, seen.name, verdict_);
      } else {
        ++tally_.ops[node.op];
      }
    }
  }

  bool gives_the_same(const Hearing& one, const Hearing& other) const {
    return std::ranges::all_of(
        outputs_, [&](const auto& name) { return *one.values.at(name) == *other.values.at(name); });
  }

  /// Two sets of values to expose. The second lies in the middle of the first one's regions.
  std::array<Names, 2> staggered_cuts() const {
    std::array<Names, 2> cuts;
    std::array<ByName<int>, 2> depths;
    for (const std::string& name : made_) {
      std::array<int, 2> depth{};
      for (const std::string& input : maker(name).inputs)
        depth = {std::max(depth[0], depths[0][input]), std::max(depth[1], depths[1][input])};
      const std::array is_cut{depth[0] + 1 >= region_depth,
                              depth[0] + 1 == region_depth / 2 || depth[1] >= region_depth * 3 / 2};
      for (const int i : {0, 1}) {
        depths[i][name] = is_cut[i] ? 0 : depth[i] + 1;
        if (is_cut[i]) cuts[i].push_back(name);
      }
    }
    return {without(cuts[0], outputs_), without(cuts[1], outputs_)};
  }

  /// The values behind `last` that go unseen, the latest first.
  Names unseen_behind(const std::string& last, const Names& exposed) const {
    const Names hidden = without(without(made_, exposed), outputs_);
    Names behind;
    std::set<std::string> needed(maker(last).inputs.begin(), maker(last).inputs.end());
    for (const std::string& name : hidden | std::views::reverse) {
      if (!needed.contains(name)) continue;
      behind.push_back(name);
      needed.insert(maker(name).inputs.begin(), maker(name).inputs.end());
    }
    return behind;
  }

  Places makers_of(const Names& values) const {
    std::set<std::size_t> places;
    for (const std::string& name : values) places.insert(specimen_.maker_of(name).value());
    return {places.begin(), places.end()};
  }

  static std::string hiding(const Names& values) {
    return values.empty() ? ""
                          : "; exposing " + join(collect<std::string>(values, quote), " or ") +
                                " hides the fault";
  }

  /// Exposes one value of the region after another, but for those that hide the fault.
  void report_region(Names cuts, Hearing::Seen wrong) {
    Names hiders;
    for (Names left; !(left = without(unseen_behind(wrong.name, cuts), hiders)).empty();) {
      const std::string middle = left[left.size() / 2];
      Names region = unseen_behind(wrong.name, cuts);
      region.push_back(wrong.name);
      cuts.push_back(middle);
      const Hearing closer = trial_.by_regions(cuts);
      const auto still = std::ranges::find_if(closer.seen, [&](const Hearing::Seen& seen) {
        return seen.assessment.finding && std::ranges::count(region, seen.name) > 0;
      });
      if (still != closer.seen.end()) {
        wrong = *still;
      } else {
        cuts.pop_back();
        hiders.push_back(middle);
      }
    }
    Names region = unseen_behind(wrong.name, cuts);
    Finding finding = wrong.assessment.finding.value();
    finding.message += hiding(region);
    region.push_back(wrong.name);
    Finding& reported = report(finding, makers_of(region));
    if (trial_.engine.support().optimiser)
      reported.needs_optimiser = trial_.by_regions(cuts, false).is_right();
  }

  /// For a fault that any of those cuts hides. This alone is no derived bound.
  void judge_shipped(const Hearing& shipped, const std::vector<Hearing>& proven) {
    const ByName<Listed> truth = true_values(specimen_.transcript());
    for (const std::string& output : outputs_) {
      const HostTensor& wanted = *truth.at(output);
      if (wanted.dtype() != DType::float32 || !specimen_.maker_of(output)) continue;
      double room = 0;
      for (std::int64_t i = 0; i < wanted.elements(); ++i) {
        room = std::fmax(room, least_shipped_error * std::abs(wanted.at(i)));
        for (const Hearing& run : proven)
          room = std::fmax(room, std::abs(run.values.at(output)->at(i) - wanted.at(i)));
      }
      const auto fault_in = [&](const Hearing& run) -> std::optional<Finding> {
        if (!run.is_right()) return std::nullopt;
        return compare_with_answer(
            *run.values.at(output),
            {wanted.shape(), wanted.dtype(), Operand(wanted).values, 0, shipped_margin * room});
      };
      std::optional<Finding> finding = fault_in(shipped);
      if (!finding) continue;

      // The first value without whose exposure the fault is still there.
      const Names hidden = without(made_, outputs_);
      const auto last = std::ranges::partition_point(hidden, [&](const std::string& name) {
        return fault_in(trial_.only_run({hidden.begin(), std::ranges::find(hidden, name) + 1}))
            .has_value();
      });
      Names region{last == hidden.end() ? output : *last};
      finding->message = fmt::format("as shipped, in {}: {}{}", quote(output), finding->message,
                                     last == hidden.end() ? "" : hiding(region));
      for (const std::string& name : made_) {
        if (std::ranges::count(maker(name).inputs, region[0]) > 0) region.push_back(name);
      }
      Finding& reported = report(*finding, makers_of(region));
      if (trial_.engine.support().optimiser)
        reported.needs_optimiser = !fault_in(trial_.only_run({}, false));
      return;
    }
  }

  const Trial& trial_;
  const Specimen& specimen_ = trial_.specimen;
  const Names outputs_ = specimen_.outputs();
  Verdict& verdict_;
  EngineTally& tally_;
  std::set<std::string> varying_;
  /// The values that nodes compute from the inputs, in order.
  Names made_;
  bool has_findings_ = false;
};

}  // namespace

void judge_network(const Trial& trial, Verdict& verdict, EngineTally& tally) {
  NetworkTrial(trial, verdict, tally).run();
}

}  // namespace lockstep::fuzz
