#include "fuzz/campaign/report.h"

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "fuzz/json/records.h"
#include "fuzz/reference/allowed.h"

namespace lockstep::fuzz {
namespace {

std::string row(std::string_view label, const std::string& text) {
  return fmt::format("{:<11} {}\n", label, text);
}

std::string bytes_text(std::int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return bytes < 1 << 20 ? fmt::format("{:.1f} KiB", size / 0x1p10)
                         : fmt::format("{:.1f} MiB", size / 0x1p20);
}

std::string extreme_text(const Extreme& extreme, std::string_view other) {
  if (extreme.share == 0) return "none";
  return fmt::format("{:.2f} of its bound, in {} ({:.9g} {} {:.9g})", extreme.share,
                     printable(extreme.op), extreme.got, other, extreme.other);
}

std::string paths_text(const EngineInfo& engine, const EngineTally& tally, bool name_missing) {
  std::vector<std::string> missing = engine.paths;
  std::erase_if(missing, [&](const std::string& path) { return tally.paths.contains(path); });
  std::string text =
      fmt::format("{} of {} reached", engine.paths.size() - missing.size(), engine.paths.size());
  if (name_missing && !missing.empty()) text += "; never " + join(missing);
  return text;
}

/// One row for each engine, with the label on the first.
std::string engine_rows(const Report& report, std::string_view label, auto text) {
  static const EngineTally nothing;
  std::string rows;
  for (const EngineInfo& engine : report.engines) {
    const auto tally = report.tally.engines.find(engine.name);
    rows += row(
        rows.empty() ? label : "",
        fmt::format("{:<4} {}", printable(engine.name),
                    text(engine, tally == report.tally.engines.end() ? nothing : tally->second)));
  }
  return rows;
}

}  // namespace

Value report_to_json(const Report& report) {
  const Tally& tally = report.tally;
  Dict devices;
  for (const EngineInfo& engine : report.engines) devices.set(engine.name, engine.device);
  return Dict{{"summary", Dict{{"cases", tally.cases()},
                               {"passed", tally.passed},
                               {"failed", tally.failed},
                               {"skipped", tally.skipped},
                               {"seconds", std::round(report.seconds * 1000) / 1000}}},
              {"seed", encode(report.seed)},
              {"devices", devices},
              {"failures", encode(report.failures)},
              {"skips", encode(report.skips)},
              {"errors", encode(report.errors)},
              {"tally", encode(tally)}};
}

std::string describe(const Failure& failure) {
  const Finding& finding = failure.finding;
  const std::string by = finding.paths.empty() ? "" : ", by " + join(finding.paths);
  std::string text =
      fmt::format("FAIL {}\n  {}\n  {}\n", printable(failure.name),
                  printable(fmt::format("{} is wrong at step {} ({}){}", finding.engine,
                                        finding.step, finding.op, by)),
                  printable(fmt::format("{}: {}", name_of(finding.kind), finding.message)));
  if (!failure.file.empty())
    text += fmt::format("  replay: lockstep check {}\n", printable(failure.file));
  return text;
}

std::string summarise(const Report& report) {
  const Tally& tally = report.tally;
  std::string text = engine_rows(
      report, "devices",
      [](const EngineInfo& engine, const EngineTally&) { return printable(engine.device); });
  if (report.seed) text += row("seed", std::to_string(*report.seed));
  text += row("cases", fmt::format("{} with {} steps, in {:.1f} s", tally.cases(), tally.steps,
                                   report.seconds));
  text += engine_rows(report, "paths", [&](const EngineInfo& engine, const EngineTally& counted) {
    return paths_text(engine, counted, report.seed.has_value());
  });
  text += engine_rows(report, "worst error", [](const EngineInfo&, const EngineTally& counted) {
    return extreme_text(counted.worst_error, "for");
  });
  if (report.engines.size() > 1) {
    text += row("difference",
                "largest between engines: " + extreme_text(tally.largest_difference, "and"));
  }
  text += engine_rows(report, "memory", [&](const EngineInfo& engine, const EngineTally& counted) {
    const bool faulty = std::ranges::any_of(report.failures, [&](const Failure& failure) {
      return failure.finding.kind == Fault::memory && failure.finding.engine == engine.name;
    });
    return fmt::format("{} in {} checks; peak {}", faulty ? "FAULTS" : "balanced",
                       counted.memory_checks, bytes_text(counted.peak_bytes));
  });
  return text + fmt::format("{} passed, {} failed, {} skipped\n", tally.passed, tally.failed,
                            tally.skipped);
}

}  // namespace lockstep::fuzz
