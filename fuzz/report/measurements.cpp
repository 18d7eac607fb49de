// The rows that --verbose adds to the summary of a run.

#include "common/base/text.h"
#include "fuzz/report/summary_rows.h"

namespace lockstep::fuzz {
namespace {

std::string extreme_text(const Extreme& extreme, std::string_view between) {
  if (extreme.share == 0) return "none";
  return fmt::format("{:.2g} of the allowed error, in {} ({:.9g}{} {:.9g})", extreme.share,
                     printable(extreme.op), extreme.got, between, extreme.other);
}

std::string edges_text(const Record& record, const EngineSummary& engine) {
  const Coverage edges = coverage_of(record, engine).back();
  return fmt::format("{} of {} (such as odd or empty shapes, and sizes at the engine's thresholds)",
                     edges.hits.size() - edges.never_reached().size(), edges.hits.size());
}

std::string never_reached_rows(const Record& record) {
  std::string rows;
  for (const EngineSummary& engine : record.engines) {
    const auto [ops, paths, edges] = coverage_of(record, engine);
    for (const auto& [kind, missing] : {std::pair{"kernel paths", paths.never_reached()},
                                        {"edge cases", edges.never_reached()}}) {
      if (missing.empty()) continue;
      rows += summary_row(rows.empty() ? "not reached" : "",
                          printable(fmt::format("{:<4} {}: {}", engine.name, kind, join(missing))));
    }
  }
  return rows;
}

std::string checks_text(const EngineTally& tally) {
  std::string text = fmt::format("{}, {:.1f}% of them with an error bound too wide to prove alone",
                                 count_text(tally.checks, "result"), 100 * tally.weak_share());
  const auto add = [&](std::int64_t count, std::string_view noun, const std::string& rest) {
    if (count > 0) text += fmt::format("\n{:17}{} {}", "", count_text(count, noun), rest);
  };
  add(tally.probes, "probe", "(a long sum, run again on values that give one exact answer)");
  add(tally.simulations, "comparison", "with simulated rounding");
  add(tally.regions, "group",
      fmt::format("of steps checked only at the end, {} with too wide a bound",
                  tally.weak_regions));
  add(tally.compiled_programs, "shader program", "built");
  return text;
}

std::string memory_text(const Record& record, const EngineSummary& engine) {
  const bool is_faulty = std::ranges::any_of(record.findings, [&](const Finding& finding) {
    return finding.kind == Fault::memory && finding.engine == engine.name;
  });
  const EngineTally& tally = tally_of(record, engine);
  if (tally.memory_checks == 0) return "not counted";
  return fmt::format("{} in {}{}", is_faulty ? "FAULTS" : "no leak",
                     count_text(tally.memory_checks, "check"),
                     tally.peak_bytes == 0 ? "" : "; peak " + bytes_text(tally.peak_bytes));
}

/// The wrong layers, the slowest, and those nearest to their bounds.
std::string layer_rows(const Verdict& verdict) {
  constexpr std::size_t each = 6;
  std::vector<Layer> rest = verdict.layers;
  std::vector<Layer> shown;
  const auto take_top = [&](auto by, std::size_t count) {
    std::ranges::stable_sort(rest, std::greater{}, by);
    const auto end = rest.begin() + static_cast<std::ptrdiff_t>(std::min(count, rest.size()));
    shown.insert(shown.end(), rest.begin(), end);
    rest.erase(rest.begin(), end);
  };
  take_top(&Layer::is_wrong, std::ranges::count(rest, true, &Layer::is_wrong));
  take_top(&Layer::milliseconds, each);
  take_top(&Layer::share, each);
  std::ranges::stable_sort(shown, {}, &Layer::step);
  constexpr std::string_view columns = "{:>5} {:<6} {:>9} {:>13}  {}";
  std::string rows = summary_row("layers", fmt::format(columns, "step", "engine", "ms",
                                                       "error/allowed", "node, op, kernel paths"));
  for (const Layer& layer : shown) {
    rows += summary_row(
        "", printable(fmt::format(
                columns, layer.step, layer.engine, fmt::format("{:.2f}", layer.milliseconds),
                layer.is_wrong ? "WRONG" : fmt::format("{:.3f}", layer.share),
                fmt::format("{}  {}  {}", layer.node, layer.op, join(layer.paths, " ")))));
  }
  if (rest.empty()) return rows;
  return rows +
         summary_row("", fmt::format("and {} more, which --html and --json list", rest.size()));
}

}  // namespace

std::string measurement_rows(const Record& record) {
  const Tally& tally = record.tally;
  std::string text = engine_rows(record, "edge cases",
                                 [&](const auto& engine) { return edges_text(record, engine); });
  if (record.plan) text += never_reached_rows(record);
  text += engine_rows(record, "checks",
                      [&](const auto& engine) { return checks_text(tally_of(record, engine)); });
  text += engine_rows(record, "worst error", [&](const auto& engine) {
    return extreme_text(tally_of(record, engine).worst_error, ", where the reference has");
  });
  if (record.engines.size() > 1) {
    text += summary_row(
        "difference", "largest between engines: " + extreme_text(tally.largest_difference, " and"));
  }
  if (const Extreme& apart = tally.output_difference; apart.share > 0) {
    text += summary_row("outputs",
                        fmt::format("differ between engines by up to {:.2g} of the largest value, "
                                    "in {} ({:.9g} and {:.9g})",
                                    apart.share, quote(apart.op), apart.got, apart.other));
  }
  text += engine_rows(record, "memory",
                      [&](const auto& engine) { return memory_text(record, engine); });
  if (record.verdicts.size() == 1 && !record.verdicts[0].layers.empty())
    text += layer_rows(record.verdicts[0]);
  return text;
}

}  // namespace lockstep::fuzz
