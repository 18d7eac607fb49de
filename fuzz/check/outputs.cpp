#include "fuzz/check/outputs.h"

#include "common/base/text.h"
#include "fuzz/check/compare.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

struct EngineOutput {
  std::string engine;
  std::size_t group;
  Listed values;
};

/// The pair of finite elements that is furthest apart, as a share of the largest such element.
Extreme furthest_pair(const HostTensor& one, const HostTensor& other) {
  Extreme furthest;
  double largest = 0;
  for (std::int64_t i = 0; i < one.elements(); ++i) {
    const double distance = std::abs(one.at(i) - other.at(i));
    if (!std::isfinite(distance)) continue;
    largest = std::max({largest, std::abs(one.at(i)), std::abs(other.at(i))});
    if (distance > furthest.share) furthest = {distance, "", one.at(i), other.at(i)};
  }
  if (largest > 0) furthest.share /= largest;
  return furthest;
}

/// Of two engines that differ, the one that is further from the true value gets the blame.
Finding blame_further(const Case& test_case, Id value, const Rules& rules,
                      const Tolerance& tolerance, EngineOutput one, EngineOutput other) {
  run_in_float64(test_case.graph, *rules.entries, [&](Id id, const Operand& truth) {
    if (id != value) return;
    const HostTensor wanted = as_tensor(truth);
    if (relative_error(*one.values, wanted) < relative_error(*other.values, wanted))
      std::swap(one, other);
  });
  // A relative tolerance is not symmetric, and the two differ by it in at least one direction.
  std::optional<Finding> finding =
      compare_with_rival(*one.values, *other.values, other.engine, tolerance);
  if (!finding) finding = compare_with_rival(*other.values, *one.values, one.engine, tolerance);
  const Label label = test_case.label_of(test_case.graph.maker_of(value));
  std::tie(finding.value().engine, finding->step, finding->op, finding->node) =
      std::tie(one.engine, label.number, label.op, label.node);
  return *finding;
}

}  // namespace

void compare_outputs(const Case& test_case, const std::vector<ByName<ByName<Listed>>>& groups,
                     const Rules& rules, Verdict& verdict, Tally& tally) {
  for (const auto& [output, name] : test_case.outputs) {
    const Id value = test_case.graph.id_of(name);
    const Tolerance* tolerance =
        rules.tolerance_for(test_case.label_of(test_case.graph.maker_of(value)).op);
    std::vector<EngineOutput> earlier;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      for (const auto& [engine, outputs] : groups[group]) {
        if (!outputs.contains(output) || verdict.of_engine(engine) != nullptr) continue;
        const EngineOutput one{engine, group, outputs.at(output)};
        for (const EngineOutput& other : earlier) {
          if (one.values->spec() != other.values->spec()) continue;
          Extreme difference = furthest_pair(*one.values, *other.values);
          difference.op = output;
          tally.output_difference.keep_larger(difference);
          if (tolerance == nullptr || other.group == group ||
              !compare_with_rival(*one.values, *other.values, "", *tolerance))
            continue;
          Finding finding = blame_further(test_case, value, rules, *tolerance, one, other);
          finding.message.insert(0, fmt::format("in the output {}, ", quote(output)));
          if (verdict.of_engine(finding.engine) == nullptr) verdict.add({.findings = {finding}});
        }
        earlier.push_back(one);
      }
    }
  }
}

}  // namespace lockstep::fuzz
