#include "fuzz/conversion/host_values.h"

#include <lockstep/allowed.h>

#include "common/base/collect.h"
#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

using lowering::Wide;

std::vector<Wide> exact_values_of(const ModelRun::Value& value) {
  return exact_values(value.tensor.read(), value.true_values);
}

bool original_lacks(const ModelPair& models, Id value) {
  const ModelRun::Value& own = models.converted[value];
  const std::vector<Wide> values = exact_values_of(own);
  for (Id id = 0; id < models.original.graph().value_count(); ++id) {
    const ModelRun::Value& other = models.original[id];
    if (!other.name.empty() && other.tensor.shape().elements() == std::ssize(values) &&
        ExactDistance(values, exact_values_of(other)).error == 0)
      return false;
  }
  return true;
}

/// Tells of a single number, where the node of the original with the same operands has another.
std::string changed_number(const ModelPair& models, const Node& node) {
  for (const Node& other : models.original.parts().definition.body.nodes) {
    if (other.op != node.op || other.inputs.size() != node.inputs.size()) continue;
    Names changes;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Id own = models.converted.id_of(node.inputs[i]);
      const Id others = models.original.id_of(other.inputs[i]);
      const auto values_of = [](const ModelRun& run, Id id, const std::string& name) {
        // A host step has used up its constants, so the graph may lack them.
        const std::optional<Constant> given = run.parts().tensor(name);
        return given               ? exact_values(*given->values, given->true_values)
               : id == Graph::none ? std::vector<Wide>()
                                   : exact_values_of(run[id]);
      };
      const std::vector<Wide> got = values_of(models.converted, own, node.inputs[i]);
      const std::vector<Wide> wanted = values_of(models.original, others, other.inputs[i]);
      if (got == wanted) continue;
      changes.push_back(
          got.size() == 1 && wanted.size() == 1
              ? fmt::format("its operand {} is {:.20g}, where the original's is {:.20g}", i, got[0],
                            wanted[0])
              : "");
    }
    if (changes.size() == 1 && !changes[0].empty()) return changes[0];
  }
  return "";
}

}  // namespace

std::vector<TrueValues> true_outputs(const ModelRun& run) {
  const auto may_stand_in = [&](const ModelValue& output) {
    if (output.type == ElementType::float64) return true;
    const HostTensor held = run[output.value].tensor.read();
    return held.dtype() == DType::int32 &&
           std::ranges::any_of(held.values<std::int32_t>(),
                               [](std::int32_t x) { return x == INT32_MIN || x == INT32_MAX; });
  };
  if (std::ranges::none_of(run.outputs(), may_stand_in))
    return std::vector<TrueValues>(run.outputs().size());
  // The run's own graph may move a stand-in to an output without its true values.
  return collect<TrueValues>(run.model().imported().outputs, &ModelValue::true_values);
}

std::vector<Wide> exact_values(const HostTensor& tensor, const TrueValues& true_values) {
  if (true_values) return *true_values;
  std::vector<Wide> values(tensor.elements());
  for (std::int64_t i = 0; i < tensor.elements(); ++i) values[i] = tensor.at(i);
  return values;
}

ExactDistance::ExactDistance(const std::vector<Wide>& got, const std::vector<Wide>& wanted) {
  Wide distance = 0;
  Wide largest = 0;
  std::size_t count = 0;
  std::size_t first = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(wanted[i])) largest = std::max(largest, std::abs(wanted[i]));
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (count++ == 0) first = i;
    const Wide gap = std::abs(got[i] - wanted[i]);
    distance = std::max<Wide>(distance, std::isnan(gap) ? infinity : gap);
  }
  if (count == 0) return;
  error = largest == 0 ? infinity : static_cast<double>(distance / largest);
  message = fmt::format("{} of {} elements differ; at element {} got {:.20g}, wanted {:.20g}",
                        count, got.size(), first, got[first], wanted[first]);
}

HostParting parting_before(const ModelPair& models, Id value) {
  const ModelRun& run = models.converted;
  HostParting parting;
  for (Id next = value; next != Graph::none && run[next].node != nullptr;) {
    const Node& node = *run[std::exchange(next, Graph::none)].node;
    parting.blame.node = &node;
    for (const std::string& name : node.inputs) {
      const Id id = run.id_of(name);
      if (id == Graph::none || run[id].node == nullptr ||
          !(run[id].varies || run[id].is_from_host) || !original_lacks(models, id))
        continue;
      parting.follows_floats = run[id].varies && run[id].tensor.dtype() == DType::float32;
      if (parting.follows_floats) return parting;
      next = id;
    }
  }
  if (parting.blame.node != nullptr)
    parting.blame.evidence = changed_number(models, *parting.blame.node);
  return parting;
}

std::optional<HostParting> host_parting_in(const ModelPair& models, const Stretch& stretch) {
  for (const Id id : stretch.converted) {
    if (models.converted[id].is_from_host && original_lacks(models, id))
      return parting_before(models, id);
  }
  return std::nullopt;
}

}  // namespace lockstep::fuzz
