#include <algorithm>

#include "common/text.h"
#include "fuzz/campaign/report.h"
#include "fuzz/json/json.h"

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

std::string coverage_text(const Report& report, const EngineSummary& engine) {
  std::vector<std::string> reached;
  std::string never;
  for (const Coverage& coverage : coverage_of(report, engine)) {
    const std::vector<std::string> missing = coverage.never_reached();
    reached.push_back(fmt::format("{} of {} {}", coverage.hits.size() - missing.size(),
                                  coverage.hits.size(), coverage.kind));
    if (report.plan && !missing.empty())
      never +=
          fmt::format("\n{:17}{} never reached: {}", "", coverage.kind, printable(join(missing)));
  }
  return join(reached) + never;
}

std::string checks_text(const EngineTally& tally) {
  const double weak = 100.0 * static_cast<double>(tally.weak_checks) /
                      static_cast<double>(std::max<std::int64_t>(tally.checks, 1));
  return fmt::format("{}, {:.1f}% of them too weak to prove anything", tally.checks, weak) +
         (tally.compiled_programs == 0
              ? ""
              : fmt::format("; {} programs built", tally.compiled_programs));
}

/// One row for each engine, with the label on the first.
std::string engine_rows(const Report& report, std::string_view label, auto text) {
  std::string rows;
  for (const EngineSummary& engine : report.engines) {
    rows += row(rows.empty() ? label : "",
                fmt::format("{:<4} {}", printable(engine.name), text(engine)));
  }
  return rows;
}

std::string needs_text(const Dict& needs) {
  std::vector<std::string> settings;
  for (const auto& [key, value] : needs) {
    settings.push_back(key + "=" +
                       (value.is<std::string>() ? value.as_string() : compact_json(value)));
  }
  return settings.empty() ? "none matters" : "it needs " + join(settings);
}

}  // namespace

std::string describe(const Failure& failure) {
  const Finding& finding = failure.finding;
  std::string text = fmt::format("FAIL {}\n", printable(failure.name));
  const auto line = [&](std::string_view label, const std::string& content) {
    if (!content.empty()) text += fmt::format("  {}{}\n", label, printable(content));
  };
  line("", fmt::format("{} is wrong at step {} ({}){}", finding.engine, finding.step, finding.op,
                       finding.paths.empty() ? "" : ", by " + join(finding.paths)));
  line(fmt::format("{}: ", name_of(finding.kind)), finding.message);
  line("pattern: ", finding.pattern);
  if (failure.needs) line("settings: ", needs_text(*failure.needs));
  line("replay: ", failure.replay);
  return text;
}

std::string summarise(const Report& report) {
  const Tally& tally = report.tally;
  std::string text =
      engine_rows(report, "devices", [](const auto& engine) { return printable(engine.device); });
  if (report.plan) text += row("seed", std::to_string(report.plan->seed));
  text +=
      row("cases", fmt::format("{} with {} steps, in {:.1f} s ({:.0f} a second){}", tally.cases(),
                               tally.steps, report.seconds,
                               static_cast<double>(tally.cases()) / std::max(report.seconds, 1e-3),
                               report.interrupted ? "; interrupted" : ""));
  text += engine_rows(report, "coverage",
                      [&](const auto& engine) { return coverage_text(report, engine); });
  text += engine_rows(report, "checks",
                      [&](const auto& engine) { return checks_text(tally_of(report, engine)); });
  text += engine_rows(report, "worst error", [&](const auto& engine) {
    return extreme_text(tally_of(report, engine).worst_error, "for");
  });
  if (report.engines.size() > 1) {
    text += row("difference",
                "largest between engines: " + extreme_text(tally.largest_difference, "and"));
  }
  text += engine_rows(report, "memory", [&](const auto& engine) {
    const bool faulty = std::ranges::any_of(report.failures, [&](const Failure& failure) {
      return failure.finding.kind == Fault::memory && failure.finding.engine == engine.name;
    });
    const EngineTally& counted = tally_of(report, engine);
    return fmt::format("{} in {} checks; peak {}", faulty ? "FAULTS" : "balanced",
                       counted.memory_checks, bytes_text(counted.peak_bytes));
  });
  for (const Failure& failure : report.failures) {
    if (!report.plan) break;
    text += row(&failure == report.failures.data() ? "findings" : "",
                printable(fmt::format(
                    "{} x {}{}", failure.count, failure.file,
                    failure.other_ops.empty() ? "" : ", also in " + join(failure.other_ops))));
  }
  return text + fmt::format("{} passed, {} failed, {} skipped{}\n", tally.passed, tally.failed,
                            tally.skipped,
                            tally.known == 0 ? "" : fmt::format(", {} known", tally.known));
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=_").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

}  // namespace lockstep::fuzz
