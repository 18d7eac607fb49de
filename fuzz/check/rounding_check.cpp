#include "fuzz/check/rounding_check.h"

#include <numeric>

#include "common/tensor/rounding.h"
#include "fuzz/check/error_test.h"

namespace lockstep::fuzz {
namespace {

/// One result of a region, and the tests of it.
struct RegionResult {
  ErrorTest test(std::optional<FloatFormat> accumulator = {}) const {
    return test_errors(got, truth, {engine, graph, region, ranges, accumulator});
  }

  std::shared_ptr<Engine> engine;
  const Graph& graph;
  const Region& region;
  Propagation& ranges;
  const HostTensor& got;
  Operand truth = true_result_of(graph, region, ranges);
};

/// Scaling a tensor changes each of its roundings, and keeps what may set a fault off: its offset,
/// its outliers and its masks.
Listed scaled(const HostTensor& tensor, float factor, FloatFormat format) {
  auto fresh = std::make_shared<HostTensor>(tensor);
  for (float& value : fresh->values<float>()) value *= factor;
  round_to(format, fresh->values<float>());
  return fresh;
}

/// The region, on fresh values for each float operand that is not a constant.
Case with_fresh_values(const Region& checked, const EngineRun& run, float factor) {
  const Region region = run.with_whole_nodes(checked);
  const Case same = run.part_with(region, {}, {});
  const Graph& graph = run.test_case.graph;
  const Arithmetic arithmetic = run.ranges.model_of(graph.steps()[region.back() - 1]).arithmetic;
  const FloatFormat format =
      std::ranges::min({arithmetic.operands, run.trace.promises.storage()}, {},
                       [](FloatFormat each) { return significant_bits(each); });
  std::vector<Id> operands;
  for (const std::int64_t number : region) {
    for (const Id operand : graph.steps()[number - 1].operands) {
      const bool is_outside =
          operand == Graph::none || !std::ranges::binary_search(region, graph.maker_of(operand));
      if (is_outside) operands.push_back(operand);
    }
  }
  const auto values = collect<Listed>(operands, [&](Id operand) -> Listed {
    if (operand == Graph::none) return nullptr;
    const Input& input =
        *std::ranges::find(same.graph.inputs(), graph.name_of(operand), &Input::name);
    return input.is_constant || input.spec.dtype != DType::float32
               ? input.values()
               : scaled(*input.values(), factor, format);
  });
  return run.part_with(region, operands, run.backend.as_held(values));
}

/// True too if the backend cannot be asked again.
bool fails_again(const Region& region, EngineRun& run, const std::shared_ptr<Engine>& engine,
                 float factor) {
  const Case part = with_fresh_values(region, run, factor);
  const std::optional<Trace> trace =
      run.run_part(part, static_cast<int>(region.back()), "on fresh values: ");
  if (!trace) return true;
  Propagation ranges(part.graph, trace->values, trace->promises, trace->rewriting,
                     *run.rules.entries);
  const Step& last = part.graph.steps().back();
  const HostTensor& got = *trace->values[last.result];
  return got.spec() != part.graph.spec_of(last.result) ||
         RegionResult{engine, part.graph, ranges.region_of(last), ranges, got}.test().finding;
}

/// Says which narrow accumulator would explain the errors, if any would.
std::string accumulator_text(const RegionResult& result) {
  for (const FloatFormat format : {FloatFormat::float16, FloatFormat::bfloat16}) {
    if (!result.test(format).finding)
      return fmt::format("a {} accumulator would explain this: ", name_of(format));
  }
  return "";
}

}  // namespace

RoundingVerdict check_rounding(const Region& region, EngineRun& run) {
  const Graph& graph = run.test_case.graph;
  const HostTensor& got = *run.seen(graph.steps()[region.back() - 1].result);
  if (!run.rules.simulator || got.dtype() != DType::float32 || got.elements() == 0) return {};
  try {
    const RegionResult result{run.rules.simulator({{"threads", 1}}), graph, region, run.ranges,
                              got};
    ErrorTest test = result.test();
    ++run.counts.simulations;
    if (!test.finding) return {test.sensitivity};
    // A fault near the limit may pass once by luck.
    if (!fails_again(region, run, result.engine, 0.973F) &&
        !fails_again(region, run, result.engine, 0.941F))
      return {.is_in_doubt = true};
    if (region.size() > 1) test.finding->region = region;
    run.blame(static_cast<int>(region.back()), test.finding,
              test.is_noise ? accumulator_text(result) : "");
  } catch (const Unsupported&) {
    // Its bounds and its probes are then all that speaks for the region.
  } catch (const OpError&) {
    // A sum over an empty axis has no peak to be written out with.
  }
  return {};
}

}  // namespace lockstep::fuzz
