#include <lockstep/gl_tuning.h>

#include "fuzz/backends/engine_backend.h"
#include "tools/cli/commands.h"
#include "tools/cli/whole_models.h"
#include "tools/cli/workloads.h"

namespace lockstep::cli {
namespace {

/// An engine that lacks what a workload needs is not wrong, and the other workloads go on.
bench::Measurement measure_if_possible(const EngineFactory& engines, const Dict& settings,
                                       const bench::Workload& workload,
                                       const bench::Timing& timing) {
  const auto not_run = [&](const Error& error) -> bench::Measurement {
    return {.name = workload.name, .engine = engines({})->info().name, .unchecked = error.what()};
  };
  try {
    std::shared_ptr<Engine> engine = engines({});
    bench::Measurement result = measure(*engine, workload, timing);
    if (engine->info().settings.find("tuned_plan") != nullptr && tuned_steps(*engine) == 0) {
      warn(std::array{
          fmt::format("the tuned plan has no entry for {}: tune it with these shapes and settings",
                      workload.name)});
    }
    engine = nullptr;  // The check needs its memory.
    check_answer(engines, settings, workload.graph(timing.scale), result);
    return result;
  } catch (const LimitError& error) {
    return not_run(error);
  } catch (const Unsupported& error) {
    return not_run(error);
  }
}

std::string row_of(const bench::Measurement& result) {
  if (result.calls == 0) {
    return fmt::format("  {:<12} {}: {}", result.name, result.fault.empty() ? "not run" : "FAILED",
                       result.fault + result.unchecked);
  }
  return fmt::format("  {:<12} {:>11.3f} {:>11.3f} {:>11.3f} {:>10.1f}{}", result.name,
                     result.median_ms, result.first_ms, result.second_ms,
                     static_cast<double>(result.peak_bytes) / 0x1p20,
                     !result.fault.empty()       ? "  WRONG: " + result.fault
                     : !result.unchecked.empty() ? "  unchecked: " + result.unchecked
                                                 : "");
}

}  // namespace

ExitStatus BenchCommand::run() const {
  require(scale >= 1 && scale <= 32, "--scale must be from 1 to 32");
  require(scale == 1 || std::ranges::none_of(workloads, is_model),
          "a model takes --shape, not --scale");
  require(seconds > 0, "--seconds must be above 0");
  const std::vector<bench::Workload> chosen = chosen_workloads(workloads, model);
  const auto settings = parse_fields<fuzz::CompileSettings>(engines.settings());
  std::vector<bench::Measurement> results;
  std::vector<fuzz::Gap> gaps;
  Dict devices;
  require(std::ranges::none_of(engines.names(), is_outside) ||
              (!workloads.empty() && std::ranges::all_of(workloads, is_model)),
          "an outside engine is timed only on .onnx files");
  for (const std::string& given : engines.names()) {
    const auto outside = is_outside(given) ? open_for_models(engines, given) : nullptr;
    const EngineFactory factory = outside ? EngineFactory() : engines.factory(given);
    const std::string name = outside ? outside->name() : given;
    bench::Timing timing{scale, seconds};
    if (!settings.compile || settings.compile->holds_for(name))
      timing.passes = static_cast<const CompileOptions&>(settings);
    devices.set(name, outside ? outside->describe({}).device : factory({})->info().device);
    fmt::print("{}: {}\n  {:<12} {:>11} {:>11} {:>11} {:>10}\n", printable(name),
               printable(devices.at(name).as_string()), "workload", "median ms", "first ms",
               "second ms", "peak MiB");
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const auto& result = results.emplace_back(
          outside ? measure_model(outside, load_model_case(workloads[i], model).test_case, seconds)
                  : measure_if_possible(factory, engines.settings(), chosen[i], timing));
      show(printable(row_of(result)) + "\n");
      if (!result.unchecked.empty()) {
        gaps.push_back(
            {fmt::format("{} on {} has no checked answer ({}): choose other engines, "
                         "settings or inputs",
                         result.name, name, result.unchecked)});
      }
    }
  }
  outputs.write_json({{"devices", devices}, {"scale", scale}, {"workloads", encode(results)}});
  if (!std::ranges::all_of(results, &std::string::empty, &bench::Measurement::fault)) {
    show(
        "next: `lockstep check MODEL` names a model's wrong node, and `lockstep fuzz` finds a "
        "small failing case\n");
    return found_fault;
  }
  for (fuzz::Gap& gap : gaps)
    gap.is_total = std::ranges::all_of(results, std::logical_not(), &bench::Measurement::calls);
  return outputs.conclude_with(gaps);
}

}  // namespace lockstep::cli
