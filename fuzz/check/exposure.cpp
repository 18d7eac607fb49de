#include "fuzz/check/exposure.h"

#include <set>

#include "fuzz/check/compare.h"

namespace lockstep::fuzz {
namespace {

using ValueGroup = std::vector<Id>;

/// A network repeats its blocks, and an optimiser treats them alike. So from this many values on,
/// those that pass between the same ops are exposed together, and a few dozen runs are enough.
constexpr std::size_t most_single_values = 32;

std::vector<ValueGroup> groups_of(const Graph& graph, const std::vector<Id>& values) {
  if (values.size() <= most_single_values)
    return collect<ValueGroup>(values, [](Id value) { return ValueGroup{value}; });
  const auto op_of = [](const Step& step) { return step.source ? step.source->op : step.op; };
  std::unordered_map<Id, std::set<std::string>> takers;
  for (const Step& step : graph.steps()) {
    for (const Id operand : step.operands) takers[operand].insert(op_of(step));
  }
  std::map<std::pair<std::string, std::set<std::string>>, ValueGroup> by_ops;
  for (const Id value : values)
    by_ops[{op_of(graph.steps()[graph.maker_of(value) - 1]), takers[value]}].push_back(value);
  return collect<ValueGroup>(by_ops, [](const auto& entry) { return entry.second; });
}

Case keeping(Case test_case, std::span<const ValueGroup> groups) {
  for (const ValueGroup& group : groups) {
    for (const Id value : group) {
      if (!test_case.graph.is_disposed(value)) test_case.graph.add_output(value);
    }
  }
  return test_case;
}

}  // namespace

ByName<Listed> results_in(const Graph& graph, const Trace& trace) {
  ByName<Listed> results;
  for (const Id value : graph.results())
    results[graph.name_of(value)] =
        value < std::ssize(trace.values) ? trace.values[value] : nullptr;
  return results;
}

std::optional<Finding> first_difference(const Graph& graph, const ByName<Listed>& results,
                                        const ByName<Listed>& others) {
  for (const Id output : graph.results()) {
    const Listed& got = results.at(graph.name_of(output));
    const auto other = others.find(graph.name_of(output));
    const Listed wanted = other == others.end() ? nullptr : other->second;
    std::optional<Finding> finding =
        got && wanted && got->spec() == wanted->spec()
            ? compare_with_rival(*got, *wanted, "what it gives when more values are kept", {0, 0})
            : Finding{Fault::shape, "a result is missing, or has the wrong shape"};
    if (!finding) continue;
    finding->step = graph.maker_of(output);
    return finding;
  }
  return std::nullopt;
}

Exposure widest_exposure(const Case& shipped, Trace as_shipped,
                         const std::function<Trace(const Case&)>& run) {
  const ByName<Listed> results = results_in(shipped.graph, as_shipped);
  const bool may_change = as_shipped.rewriting.has_value();
  const std::vector<ValueGroup> all = may_change ? groups_of(shipped.graph, as_shipped.exposable)
                                                 : std::vector<ValueGroup>{as_shipped.exposable};
  const bool is_open = as_shipped.exposable.empty() || as_shipped.any_refusal();
  Exposure widest{shipped, std::move(as_shipped)};
  const std::function<void(std::span<const ValueGroup>)> expose = [&](auto groups) {
    Exposure wider{keeping(widest.test_case, groups)};
    wider.trace = run(wider.test_case);
    wider.change =
        first_difference(shipped.graph, results, results_in(wider.test_case.graph, wider.trace));
    if (!may_change || (!wider.change && !wider.trace.any_refusal())) {
      widest = std::move(wider);
    } else if (groups.size() > 1) {
      wider = {};
      expose(groups.first(groups.size() / 2));
      expose(groups.subspan(groups.size() / 2));
    }
  };
  if (!is_open) expose(all);
  return widest;
}

}  // namespace lockstep::fuzz
