#include "fuzz/precision/dry_run.h"

#include "common/base/text.h"
#include "fuzz/check/compare.h"
#include "fuzz/check/losses.h"
#include "fuzz/precision/mixed_run.h"

namespace lockstep::fuzz {
namespace {

bool has_a_float(const HostTensor& tensor, auto test) {
  return tensor.dtype() == DType::float32 && std::ranges::any_of(tensor.values<float>(), test);
}

bool has_nan(const HostTensor& tensor) {
  return has_a_float(tensor, [](float x) { return std::isnan(x); });
}

bool has_non_finite(const HostTensor& tensor) {
  return has_a_float(tensor, [](float x) { return !std::isfinite(x); });
}

std::optional<std::string> first_overflow(MixedRunner& runner, const Wiring& wiring,
                                          const std::vector<NodePrecision>& nodes,
                                          const NodeSet& narrow) {
  constexpr FloatFormat format = FloatFormat::float16;
  const std::vector<Tensor> plain = runner.plain_values(wiring);
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (!narrow[node]) continue;
    for (const auto* values : {&wiring.operands[node], &wiring.results[node]}) {
      for (const Id value : *values) {
        const RangeStats stats(plain[value].read(), format);
        if (stats.overflows == 0) continue;
        return fmt::format("the node {} ({}) {}", quote(nodes[node].name), nodes[node].op,
                           overflow_text(stats.range.value().largest(), format));
      }
    }
  }
  return std::nullopt;
}

/// An overflow may be harmless, as in an attention mask. So the network runs with the digits of
/// `float16`, once with its range and once without.
bool range_changes_outputs(MixedRunner& runner, const Wiring& wiring, const NodeSet& narrow) {
  const auto with_range = runner.run(wiring, narrow, {{FloatFormat::float16, true}});
  const auto without = runner.run(wiring, narrow, {{FloatFormat::float16, false}});
  for (std::size_t i = 0; i < with_range.size(); ++i) {
    if (has_non_finite(with_range[i]) ||
        relative_error(with_range[i], without[i]) > usual_tolerance)
      return true;
  }
  return false;
}

}  // namespace

DryRun::DryRun(const Network& network, const std::set<std::string>& halves,
               const std::shared_ptr<Engine>& engine) {
  std::vector<NodePrecision> nodes;
  const Wiring wiring(network, nodes);
  MixedRunner runner(engine);
  outputs = runner.run(wiring, NodeSet(nodes.size()), {}, [&](Id id, const Tensor& value) {
    if (!wiring.is_stored[id]) return;
    const HostTensor result = value.read();
    const bool is_empty =
        lacks_numbers(result, std::ranges::count(wiring.graph().outputs(), id) > 0);
    if (is_empty && !without_numbers) without_numbers = wiring.name_of(id);
    flaws += is_empty || has_nan(result) ? 1 : 0;
  });
  flaws += std::ranges::count_if(outputs, has_non_finite);
  if (halves.empty()) return;

  const auto narrow =
      collect<bool>(nodes, [&](const NodePrecision& node) { return halves.contains(node.name); });
  overflow = first_overflow(runner, wiring, nodes, narrow);
  if (overflow && !range_changes_outputs(runner, wiring, narrow)) overflow.reset();
  flaws += overflow ? 1 : 0;
}

}  // namespace lockstep::fuzz
