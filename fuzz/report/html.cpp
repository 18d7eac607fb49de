#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/report/record_sections.h"

namespace lockstep::fuzz {
namespace {

std::string summary_of(const Record& record) {
  const Tally& tally = record.tally;
  const auto count = [](std::int64_t number, std::string_view label, std::string_view style) {
    return tag("div", tag("b", std::to_string(number), number > 0 ? style : "faint").append(label));
  };
  std::string facts;
  for (const EngineSummary& engine : record.engines) {
    const std::int64_t peak = tally_of(record, engine).peak_bytes;
    facts += labelled(engine.name,
                      engine.device + (peak == 0 ? "" : "; peak memory " + bytes_text(peak)));
  }
  if (record.plan) {
    facts += labelled("seed", std::to_string(record.plan->seed)) +
             labelled("settings", settings_text(record.plan->settings));
  }
  facts += labelled("run",
                    fmt::format("{} cases with {} steps, in {:.1f} s{}", tally.cases(), tally.steps,
                                record.seconds, record.interrupted ? "; interrupted" : ""));
  facts += labelled("result", record.shortfall());
  for (const std::string& warning : record.warnings()) facts += labelled("warning", warning);
  facts += labelled("statistical", statistical_text(tally));
  facts += labelled("unproven", unproven_text(tally));
  for (const Verdict& verdict : record.verdicts) {
    if (!verdict.unproven.empty())
      facts += labelled("", verdict.name + ": " + unproven_text(verdict));
  }
  return tag("h1", std::string(record.plan ? "lockstep fuzz: " : "lockstep check: ") +
                       outcome_html(record.outcome())) +
         tag("div",
             count(tally.passed, "passed", "good") + count(tally.failed, "failed", "bad") +
                 count(tally.skipped, "skipped", "missing") +
                 count(tally.known, "known", "missing"),
             "counts") +
         tag("table", facts);
}

std::string changes_of(const Record& record) {
  Changes changes = record.changes;
  std::ranges::stable_sort(changes, {}, &Change::kind);
  std::string rows;
  for (const Change& change : changes) {
    const std::string kind(name_of(change.kind));
    const std::string step =
        change.step == 0 ? "" : fmt::format("step {}, {}", change.step, change.op);
    rows +=
        tag("tr", tag("td", kind, kind + " tight") + tag("td", escaped(change.engine), "tight") +
                      tag("td", escaped(change.name), "name") + tag("td", escaped(step), "tight") +
                      tag("td", escaped(change.message))) +
        "\n";
  }
  return rows;
}

std::string remarks_of(const Record& record) {
  std::string rows;
  for (const std::string& error : record.errors) rows += labelled("error", error);
  for (const std::string& entry : record.now_passing) rows += labelled("now passes", entry, "code");
  for (const Verdict& verdict : record.verdicts) {
    if (!verdict.reason.empty()) rows += labelled("skipped", verdict.name + ": " + verdict.reason);
    for (const Loss& loss : verdict.losses)
      rows += labelled("lost values", verdict.name + ": " + headline(loss));
  }
  for (const auto& [reason, count] : record.tally.skips) {
    if (record.plan) rows += labelled("skipped", fmt::format("{} x {}", count, reason));
  }
  for (const Finding& finding : record.accepted)
    rows += labelled("known", finding.name + ": " + headline(finding));
  return rows;
}

std::string bar_cell(double share) {
  return tag("td",
             tag("div", fmt::format(R"(<div style="width:{:.1f}%"></div>)", 100 * share), "bar"));
}

std::string layers_html(const Record& record) {
  std::string html;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.layers.empty()) continue;
    std::string rows;
    for (const char* title : {"step", "node", "op", "engine", "ms", "", "of bound", "paths"})
      rows += tag("th", title);
    rows = tag("tr", rows);
    for (const Layer& layer : verdict.layers) {
      rows +=
          tag("tr", tag("td", std::to_string(layer.step), "number") +
                        tag("td", escaped(layer.node), "name") +
                        tag("td", escaped(layer.op), "tight") +
                        tag("td", escaped(layer.engine), "tight") +
                        tag("td", fmt::format("{:.2f}", layer.milliseconds), "number") +
                        bar_cell(layer.is_wrong ? 1 : layer.share) +
                        (layer.is_wrong ? tag("td", "wrong", "number bad")
                                        : tag("td", fmt::format("{:.3f}", layer.share), "number")) +
                        tag("td", escaped(join(layer.paths)))) +
          "\n";
    }
    html += tag("details", tag("summary", escaped(verdict.name)) + tag("table", rows));
  }
  return html;
}

}  // namespace

std::string outcome_html(Outcome outcome) {
  constexpr std::array styles{"good", "bad", "missing"};
  return tag("span", std::string(name_of(outcome)), styles.at(static_cast<int>(outcome)));
}

std::string failures_html(const Record& record) {
  std::string html;
  for (const Finding& finding : record.findings) {
    if (finding.kind == Fault::drift) continue;
    const auto engine = std::ranges::find(record.engines, finding.engine, &EngineSummary::name);
    const bool packed = engine != record.engines.end() && engine->packed;
    const std::string facts =
        labelled(name_of(finding.kind), finding.message) + labelled("pattern", finding.pattern) +
        labelled("needs", settings_text(finding.needs.value_or(Dict()))) +
        labelled("compiled", passes_text(finding)) + labelled("note", finding.note) +
        labelled("also in", join(finding.other_ops)) + labelled("replay", finding.replay, "code");
    html += tag("article",
                tag("h3", escaped(finding.name)) + tag("p", escaped(headline(finding))) +
                    tag("table", facts) +
                    (finding.snippet.empty() ? "" : tag("pre", escaped_lines(finding.snippet))) +
                    (finding.heat_map ? heat_map_html(*finding.heat_map, packed) : "") +
                    (finding.histogram ? histogram_html(*finding.histogram) : ""));
  }
  return html;
}

std::string errors_html(const Record& record) {
  ByName<double> worst;
  std::string head = tag("th", "op");
  for (const EngineSummary& engine : record.engines) {
    head += tag("th", escaped(engine.name)) + tag("th", "of bound", "number") +
            tag("th", "ULP", "number");
    for (const auto& [op, accuracy] : tally_of(record, engine).accuracy)
      worst[op] = std::max(worst[op], accuracy.error.share);
  }
  std::multimap<double, std::string, std::greater<>> ranked;
  std::vector<std::string> exact;
  for (const auto& [op, share] : worst) {
    if (share > 0) {
      ranked.emplace(share, op);
    } else {
      exact.push_back(op);
    }
  }
  std::string rows;
  for (const auto& [share, op] : ranked) {
    std::string cells = tag("td", escaped(op), "tight");
    for (const EngineSummary& engine : record.engines) {
      const auto& accuracy = tally_of(record, engine).accuracy;
      const ErrorSize error = accuracy.contains(op) ? accuracy.at(op).error : ErrorSize();
      cells += bar_cell(error.share) + tag("td", fmt::format("{:.3f}", error.share), "number") +
               tag("td", fmt::format("{:.3g}", error.ulps), "number");
    }
    rows += tag("tr", cells) + "\n";
  }
  return (rows.empty() ? "" : tag("table", tag("tr", head) + rows)) +
         (exact.empty() ? "" : tag("p", "No error at all: " + escaped(join(exact)), "faint"));
}

std::string coverage_html(const Record& record) {
  std::string html;
  for (const EngineSummary& engine : record.engines) {
    html += tag("h3", escaped(engine.name));
    for (const Coverage& coverage : coverage_of(record, engine)) {
      std::string chips;
      for (const auto& [name, hits] : coverage.hits) {
        chips += tag("span", escaped(name) + " " + tag("span", std::to_string(hits), "faint"),
                     hits == 0 ? "chip missing" : "chip") +
                 " ";
      }
      const std::size_t all = coverage.hits.size();
      const std::string title =
          fmt::format("{} of {} {}", all - coverage.never_reached().size(), all, coverage.kind);
      html += tag("details", tag("summary", title) + chips) + "\n";
    }
  }
  return html;
}

std::string html_page(const Record& record) {
  return page(summary_of(record) + section("Failures", failures_html(record)) +
              section("Drift and other changes", changes_of(record), "table") +
              section("Remarks", remarks_of(record), "table") +
              section("Layers", layers_html(record)) +
              section("Error against bound", errors_html(record)) +
              section("Coverage", coverage_html(record)));
}

}  // namespace lockstep::fuzz
