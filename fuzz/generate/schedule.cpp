#include "fuzz/generate/schedule.h"

#include "fuzz/check/edges.h"

namespace lockstep::fuzz {
namespace {

constexpr std::int64_t cases_of_a_design = 8;
constexpr std::int64_t example_period = 97;
/// No opening goes beyond this index.
constexpr std::int64_t longest_opening = 1000;

/// Real sizes take about half of a campaign's time. The periods are primes, so that every shard
/// gets its share.
Slot regular_slot(const GeneratorConfig& config, std::int64_t index) {
  const auto pooled = [&](Scale scale, std::int64_t period) {
    return Slot{scale, config.builds_programs ? index / period / cases_of_a_design : index};
  };
  if (is_huge_case(index)) return {Scale::huge};
  if (index % 601 == 300) return {Scale::long_axis};
  if (config.real_period > 0 && (index + 1) % config.real_period == 0) {
    const std::int64_t period = 13 * config.real_period;
    return (index + 1) % period == 0 ? pooled(Scale::repeated, period) : Slot{Scale::real};
  }
  if (config.compiles_all) return pooled(Scale::network, 1);
  if (!config.has_compiler) return {};
  constexpr std::int64_t network_period = 499;
  if (index % network_period == 100) return pooled(Scale::network, network_period);
  return {index % 13 == 6 ? Scale::quick_network : Scale::usual};
}

/// Whether its ops are all under test, and every engine takes its steps.
bool is_usable(const Case& example, const GeneratorConfig& config, std::int64_t most_elements) {
  const Graph& graph = example.graph;
  for (Id value = 0; value < graph.value_count(); ++value) {
    if (graph.spec_of(value).shape.elements() > most_elements) return false;
  }
  return std::ranges::all_of(graph.steps(), [&](const Step& step) {
    return std::ranges::count(config.targets, step.op) > 0 &&
           (!config.takes || config.takes(*step.row, graph.specs_of(step.operands), step.options));
  });
}

std::vector<Slot> opening_of(const GeneratorConfig& config) {
  std::vector<Slot> slots;
  slots.reserve(config.targets.size() + config.examples.size());
  for (const std::string& op : config.targets) slots.push_back({.aim = &config.ops->at(op)});
  std::vector<Threshold> thresholds;
  std::int64_t most_elements = Shape::max_size;
  for (const EngineInfo& engine : config.describe(config.settings)) {
    thresholds.insert(thresholds.end(), engine.thresholds.begin(), engine.thresholds.end());
    most_elements = std::min(most_elements, engine.promises.elements);
  }
  for (const Case& example : config.examples) {
    if (is_usable(example, config, most_elements)) slots.push_back({.aim = &example});
  }
  for (const Shape& shape : shapes_at_edges(thresholds)) slots.push_back({.aim = shape});
  return slots;
}

/// A kernel that only compiling makes would otherwise get few cases on an engine that builds
/// programs.
std::optional<Slot> compiled_example(const GeneratorConfig& config, std::int64_t turn) {
  std::vector<Slot> slots = opening_of(config);
  std::erase_if(slots, [](const Slot& slot) {
    const auto* example = std::get_if<const Case*>(&slot.aim);
    return example == nullptr || (*example)->settings.find(compile_setting) == nullptr;
  });
  return slots.empty() ? std::nullopt : std::optional(slots[turn % std::ssize(slots)]);
}

}  // namespace

Slot slot_of(const GeneratorConfig& config, std::int64_t seed, std::int64_t index) {
  // The opening takes the place of every other small case, so the other kinds keep their share.
  const auto is_open = [&](std::int64_t at) {
    return at % 2 == 1 && (config.compiles_all || regular_slot(config, at).scale == Scale::usual);
  };
  if (config.has_opening && index < longest_opening && is_open(index)) {
    std::vector<Slot> opening = opening_of(config);
    // A campaign that ends within its opening has then seen a fair sample.
    Rng(rc::Random(static_cast<std::uint64_t>(seed))).shuffle(opening);
    const std::size_t place = std::ranges::count_if(in_order(index), is_open);
    if (place < opening.size()) return opening[place];
  }
  const Slot slot = regular_slot(config, index);
  const bool repeats_example = config.has_opening && config.has_compiler &&
                               slot.scale == Scale::usual && index % example_period == 0;
  return repeats_example ? compiled_example(config, index / example_period).value_or(slot) : slot;
}

}  // namespace lockstep::fuzz
