#include "fuzz/report/devices.h"

#include <set>

#include "common/base/collect.h"
#include "fuzz/report/record_sections.h"

namespace lockstep::fuzz {
namespace {

std::string result_text(const Record& record) {
  const Tally& tally = record.tally;
  Names parts;
  if (tally.cases() > 0) parts = {fmt::format("{} passed", tally.passed)};
  if (tally.failed > 0) parts[0] += fmt::format(", {} failed", tally.failed);
  if (tally.skipped > 0) parts[0] += fmt::format(", {} skipped", tally.skipped);
  if (tally.known > 0) parts[0] += fmt::format(", {} known", tally.known);
  parts.insert(parts.end(), record.errors.begin(), record.errors.end());
  if (const std::string shortfall = record.shortfall(); !shortfall.empty())
    parts.push_back(shortfall);
  return join(parts, "; ");
}

std::string devices_text(const Record& record) {
  return join(collect<std::string>(record.engines,
                                   [](const auto& each) { return each.name + ": " + each.device; }),
              "; ");
}

std::string stage_text(const NamedRecord& stage) {
  return stage.name == "suite"        ? "Fixed test cases, each checked against a float64 reference"
         : stage.name == "accuracy"   ? "The error of each op, over a wide range of inputs"
         : stage.name == "benchmarks" ? "Timed workloads, each with its answer checked"
                                      : "Random test cases from the fuzzer";
}

/// `about` gives the line under each run's result.
std::string runs_html(std::span<const NamedRecord> runs, auto about) {
  std::string rows;
  for (const NamedRecord& run : runs) {
    rows += tag("tr", tag("th", escaped(run.name)) +
                          tag("td", tag("b", outcome_html(run.record.outcome())) + ": " +
                                        escaped(result_text(run.record)) +
                                        tag("p", escaped(about(run)), "faint"))) +
            "\n";
  }
  return facts_table(rows);
}

/// Names the runs that decide the outcome. `noun` is what a run is.
std::string runs_banner(std::string_view command, std::span<const NamedRecord> runs,
                        std::string_view noun, const std::string& advice) {
  const Outcome outcome = outcome_of(runs);
  Names names;
  for (const auto& [name, record] : runs) {
    if (record.outcome() == outcome) names.push_back(name);
  }
  const std::string which =
      fmt::format("{} of {}", names.size(), count_text(std::ssize(runs), noun));
  const std::string meaning =
      outcome == Outcome::passed ? which + " passed."
      : outcome == Outcome::failed
          ? fmt::format("{} failed: {}.", which, join(names))
          : fmt::format("No failure was found, but {} could not be fully checked: {}.", which,
                        join(names));
  return banner(command, name_of(outcome), outcome,
                tag("b", escaped(meaning)) + (outcome == Outcome::failed ? " " + advice : ""));
}

std::string failures_by_run(std::span<const NamedRecord> runs) {
  std::string html;
  for (const auto& [name, record] : runs) {
    const std::string suffix = ": " + escaped(name);
    html += failures_section(record, suffix);
    if (std::ranges::count(record.findings, Fault::drift, &Finding::kind) > 0)
      html += changes_section(record, suffix);
  }
  return html;
}

std::string table_html(const Table& table) {
  if (table.rows.size() <= 1) return "";
  std::string rows = heading_row(table.rows[0]);
  for (const Names& row : std::span(table.rows).subspan(1)) {
    std::string cells;
    for (const std::string& text : row)
      cells += tag("td", escaped(text), cells.empty() ? "" : "tight");
    rows += tag("tr", cells) + "\n";
  }
  return section(escaped(table.title), wide_table(rows), table.explanation);
}

std::string differences_html(std::span<const NamedRecord> devices) {
  std::string rows;
  for (const auto& [what, results] : differences_of(devices)) {
    std::string cells = name_cell(what);
    for (const std::string& result : results) {
      cells += tag("td", result,
                   result == "failed"   ? "tight bad"
                   : result == "passed" ? "tight good"
                                        : "tight faint");
    }
    rows += tag("tr", cells) + "\n";
  }
  std::string heading = tag("th", "case or fault");
  for (const NamedRecord& device : devices) heading += tag("th", escaped(device.name));
  return rows.empty() ? "" : wide_table(tag("tr", heading) + rows);
}

Table error_table(std::span<const NamedRecord> devices, const std::string& engine) {
  const auto errors_on = [&](const NamedRecord& device) -> const ByName<Accuracy>& {
    return tally_of(device.record, {.name = engine}).accuracy;
  };
  Table table{"Worst error of each op on " + engine,
              {{"op"}},
              "In ULP, and in brackets as a share of the bound. " + std::string(error_terms)};
  std::set<std::string> ops;
  for (const NamedRecord& device : devices) {
    table.rows[0].push_back(device.name);
    for (const auto& [op, accuracy] : errors_on(device)) ops.insert(op);
  }
  for (const std::string& op : ops) {
    Names& row = table.rows.emplace_back(Names{op});
    for (const NamedRecord& device : devices) {
      const auto found = errors_on(device).find(op);
      row.push_back(found == errors_on(device).end()
                        ? "no passing step"
                        : fmt::format("{} ({:.0f}%)", rough_number(found->second.error.ulps),
                                      100 * found->second.error.share));
    }
  }
  return table;
}

}  // namespace

std::string status_line(const NamedRecord& run, std::size_t name_width, Paint paint) {
  const Outcome outcome = run.record.outcome();
  const std::string word = fmt::format("{:<12}", name_of(outcome));
  return fmt::format("{:<{}}  {}  {}\n", printable(run.name), name_width,
                     outcome == Outcome::passed ? paint.good(word) : paint.bad(word),
                     printable(result_text(run.record)));
}

std::string summarise_devices(std::span<const NamedRecord> devices, Paint paint) {
  std::string text;
  for (const auto& [what, results] : differences_of(devices)) {
    Names failing;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      if (results[i] == "failed") failing.push_back(devices[i].name);
    }
    if (!failing.empty())
      text += fmt::format("{} {}\n", paint.bad("FAIL"), printable(what + ": on " + join(failing)));
  }
  std::size_t width = 0;
  for (const NamedRecord& device : devices) width = std::max(width, device.name.size());
  for (const NamedRecord& device : devices) text += status_line(device, width, paint);
  return text;
}

std::string html_page(const Qualification& qualification) {
  const std::vector<NamedRecord>& stages = qualification.stages;
  std::string html = runs_banner("lockstep qualify", stages, "stage",
                                 "To report a failure, attach this page's whole folder.") +
                     runs_html(stages, stage_text) + failures_by_run(stages);
  std::string facts;
  for (const EngineSummary& engine : stages.front().record.engines)
    facts += labelled(engine.name + " engine", engine.device);
  facts += labelled("time", fmt::format("{:.0f} s", qualification.seconds));
  html += section("This run", facts_table(facts));
  for (const Table& table : qualification.tables) html += table_html(table);
  for (const auto& [name, record] : stages) {
    if (name == "accuracy") html += errors_section(record);
    if (record.plan) html += coverage_section(record, " of the campaign");
  }
  return page(html);
}

std::string devices_page(std::span<const NamedRecord> devices) {
  std::string html =
      runs_banner("lockstep compare", devices, "device",
                  "To reproduce a failure, run its command on that device.") +
      runs_html(devices, [](const NamedRecord& device) { return devices_text(device.record); }) +
      section("Which device fails what", differences_html(devices)) + failures_by_run(devices);
  std::set<std::string, std::greater<>> engines;
  for (const NamedRecord& device : devices) {
    for (const EngineSummary& engine : device.record.engines) engines.insert(engine.name);
  }
  for (const std::string& engine : engines) html += table_html(error_table(devices, engine));
  return page(html);
}

}  // namespace lockstep::fuzz
