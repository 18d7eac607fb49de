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

std::string wide_table(const std::string& rows) { return tag("div", tag("table", rows), "wide"); }

std::string runs_html(std::span<const NamedRecord> runs, bool with_devices) {
  std::string rows;
  for (const auto& [name, record] : runs) {
    const std::string device = with_devices ? tag("p", escaped(devices_text(record)), "faint") : "";
    rows +=
        tag("tr", tag("th", escaped(name)) + tag("td", outcome_html(record.outcome()), "tight") +
                      tag("td", escaped(result_text(record)) + device)) +
        "\n";
  }
  return tag("table", rows);
}

std::string failures_by_run(std::span<const NamedRecord> runs) {
  std::string html;
  for (const auto& [name, record] : runs)
    html += section("Failures: " + escaped(name), failures_html(record));
  return html;
}

std::string table_html(const Table& table) {
  std::string rows;
  for (const Names& row : table.rows) {
    const std::string_view cell = rows.empty() ? "th" : "td";
    std::string cells;
    for (const std::string& text : row) cells += tag(cell, escaped(text), "tight");
    rows += tag("tr", cells) + "\n";
  }
  return table.rows.size() > 1 ? section(escaped(table.title), wide_table(rows)) : "";
}

std::string differences_html(std::span<const NamedRecord> devices) {
  std::string rows;
  for (const auto& [what, results] : differences_of(devices)) {
    std::string cells = tag("td", escaped(what), "name");
    for (const std::string& result : results) {
      cells += tag("td", result,
                   result == "failed"   ? "tight bad"
                   : result == "passed" ? "tight good"
                                        : "tight faint");
    }
    rows += tag("tr", cells) + "\n";
  }
  std::string heading = tag("th", "");
  for (const NamedRecord& device : devices) heading += tag("th", escaped(device.name));
  return rows.empty() ? "" : wide_table(tag("tr", heading) + rows);
}

Table error_table(std::span<const NamedRecord> devices, const std::string& engine) {
  const auto errors_on = [&](const NamedRecord& device) -> const ByName<Accuracy>& {
    return tally_of(device.record, {.name = engine}).accuracy;
  };
  Table table{"Worst error of each op on " + engine + ", in ULP and as a share of its bound",
              {{"op"}}};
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
                        : fmt::format("{:.3g} ({:.0f}%)", found->second.error.ulps,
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
  std::string html =
      tag("h1", "lockstep qualify: " + outcome_html(outcome_of(stages))) +
      tag("p", escaped(devices_text(stages.front().record))) +
      tag("p", fmt::format("It took {:.0f} seconds.", qualification.seconds), "faint") +
      runs_html(stages, false) + failures_by_run(stages);
  for (const Table& table : qualification.tables) html += table_html(table);
  for (const auto& [name, record] : stages) {
    if (name == "accuracy")
      html += section("Error against bound", tag("div", errors_html(record), "wide"));
    if (record.plan) html += section("Coverage of the campaign", coverage_html(record));
  }
  return page(html);
}

std::string devices_page(std::span<const NamedRecord> devices) {
  std::string html = tag("h1", "lockstep compare: " + outcome_html(outcome_of(devices))) +
                     runs_html(devices, true) +
                     section("Which device fails what", differences_html(devices));
  std::set<std::string, std::greater<>> engines;
  for (const NamedRecord& device : devices) {
    for (const EngineSummary& engine : device.record.engines) engines.insert(engine.name);
  }
  for (const std::string& engine : engines) html += table_html(error_table(devices, engine));
  return page(html + failures_by_run(devices));
}

}  // namespace lockstep::fuzz
