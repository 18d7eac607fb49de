#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/report/record_sections.h"

namespace lockstep::fuzz {
namespace {

std::string meaning_of(const Record& record) {
  const Tally& tally = record.tally;
  std::string text;
  if (!record.findings.empty()) {
    const auto is_drift = [](const Finding& finding) { return finding.kind == Fault::drift; };
    text = tally.cases() == 1 ? "The case"
                              : fmt::format("{} of {} cases", tally.failed, tally.cases());
    text +=
        std::ranges::all_of(record.findings, is_drift) ? " drifted from the baseline." : " failed.";
  } else if (!record.errors.empty()) {
    text = "An error kept the run from doing all its work.";
  } else if (!record.held()) {
    text = "No engine was found wrong, but not everything could be proved.";
  } else {
    text = tally.known > 0 ? "There is no new failure." : "No engine was found wrong.";
  }
  return tag("b", text) +
         " Each step of a case is one op, whose result is checked against a float64 reference.";
}

std::string failure_advice(const Record& record) {
  return std::string(record.plan ? "Cases that fail alike are shown once."
                                 : "<code>lockstep shrink</code> reduces a failing case.") +
         " To accept a failure, give this run's <code>--json</code> report to "
         "<code>--known</code>.";
}

std::string counts_of(const Tally& tally) {
  const auto count = [](std::int64_t number, std::string_view label, std::string_view style) {
    return tag("div", tag("b", std::to_string(number), number > 0 ? style : "faint").append(label));
  };
  return tag("div",
             count(tally.passed, "passed", "good") + count(tally.failed, "failed", "bad") +
                 count(tally.skipped, "skipped", "missing") +
                 (tally.known > 0 ? count(tally.known, "known to fail", "missing") : ""),
             "counts");
}

/// All that qualifies the verdict.
std::string caveats_of(const Record& record) {
  const Tally& tally = record.tally;
  std::string rows;
  for (const std::string& error : record.errors) rows += labelled("error", error);
  rows += labelled("result", record.shortfall());
  for (const std::string& warning : record.warnings()) rows += labelled("warning", warning);
  rows += labelled("statistical", statistical_text(tally));
  rows += labelled("unproven", unproven_text(tally));
  for (const Verdict& verdict : record.verdicts) {
    if (!verdict.unproven.empty())
      rows += labelled("", verdict.name + ": " + unproven_text(verdict));
  }
  return facts_table(rows);
}

std::string run_of(const Record& record) {
  std::string rows;
  for (const EngineSummary& engine : record.engines) {
    const std::int64_t peak = tally_of(record, engine).peak_bytes;
    rows += labelled(engine.name + " engine",
                     engine.device + (peak == 0 ? "" : "; peak memory " + bytes_text(peak)));
  }
  if (record.plan) {
    rows += labelled("seed", std::to_string(record.plan->seed)) +
            labelled("settings", settings_text(record.plan->settings));
  }
  return facts_table(
      rows + labelled("checked", fmt::format("{} with {}, in {:.1f} s{}",
                                             count_text(record.tally.cases(), "case"),
                                             count_text(record.tally.steps, "step"), record.seconds,
                                             record.interrupted ? "; interrupted" : "")));
}

std::string remarks_section(const Record& record) {
  std::string rows;
  Names advice;
  for (const std::string& entry : record.now_passing) rows += labelled("now passes", entry, "code");
  if (!rows.empty())
    advice.emplace_back("Remove what now passes from the <code>--known</code> file.");
  bool loses_values = false;
  for (const Verdict& verdict : record.verdicts) {
    if (!verdict.reason.empty()) rows += labelled("skipped", verdict.name + ": " + verdict.reason);
    for (const Loss& loss : verdict.losses)
      rows += labelled("lost values", verdict.name + ": " + headline(loss));
    loses_values = loses_values || !verdict.losses.empty();
  }
  if (loses_values) {
    advice.emplace_back(
        "<i>Lost values</i> do not fit a 16-bit float; <code>lockstep precision</code> finds the "
        "nodes to keep in float32.");
  }
  for (const auto& [reason, count] : record.tally.skips) {
    if (record.plan) rows += labelled("skipped", fmt::format("{} x {}", count, reason));
  }
  for (const Finding& finding : record.accepted)
    rows += labelled("known to fail", finding.name + ": " + headline(finding));
  return section("Remarks", facts_table(rows), join(advice, " "));
}

/// An error as a share of its bound, with a bar that ends at the bound.
std::string share_cell(double share) {
  const std::string bar =
      fmt::format(R"(<div style="width:{:.1f}%"></div>)", 100 * std::min(share, 1.0));
  return tag("td", tag("div", bar, "bar") + fmt::format("{:.3f}", share), "number");
}

std::string layer_table(const Verdict& verdict) {
  std::string rows =
      tag("tr", tag("th", "step", "number") + tag("th", "node") + tag("th", "engine") +
                    tag("th", "error / bound", "number") + tag("th", "op") +
                    tag("th", "ms", "number") + tag("th", "kernel paths"));
  for (const Layer& layer : verdict.layers) {
    rows += tag("tr", tag("td", std::to_string(layer.step), "number") +
                          name_cell(layer.node, layer.is_wrong) + tag("td", escaped(layer.engine)) +
                          (layer.is_wrong ? tag("td", tag("b", "wrong"), "number bad")
                                          : share_cell(layer.share)) +
                          tag("td", escaped(layer.op)) +
                          tag("td", fmt::format("{:.2f}", layer.milliseconds), "number") +
                          tag("td", escaped(join(layer.paths)), "paths")) +
            "\n";
  }
  return wide_table(rows);
}

std::string layers_section(const Record& record) {
  std::string html;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.layers.empty()) continue;
    html += fmt::format("<details{}>{}{}</details>", record.verdicts.size() == 1 ? " open" : "",
                        tag("summary", escaped(verdict.name)), layer_table(verdict));
  }
  return section("Layers", html,
                 "Each step's largest error, as a share of its bound: up to 1 passes. Times are of "
                 "a first run, and include compiling.");
}

std::string_view label_of(Fault kind) {
  return kind == Fault::value   ? "wrong values"
         : kind == Fault::shape ? "wrong shape"
                                : name_of(kind);
}

std::string failure_card(const Finding& finding, bool packed) {
  // The paths get a row of their own, whose label says what they are.
  Finding without_paths = finding;
  without_paths.paths.clear();
  const std::string repeats =
      finding.count > 1 ? fmt::format("; this fault showed {} times", finding.count) : "";
  std::string facts =
      labelled("case", finding.name + repeats) + labelled(label_of(finding.kind), finding.message) +
      labelled("pattern", finding.pattern) + labelled("kernel paths", join(finding.paths)) +
      labelled("only with", settings_text(finding.needs.value_or(Dict()))) +
      labelled("compiled", passes_text(finding));
  if (finding.needs_optimiser) {
    facts += labelled("optimiser", *finding.needs_optimiser
                                       ? "the engine is right with its optimiser off"
                                       : "the engine is wrong with its optimiser off too");
  }
  facts += labelled("note", finding.note) + labelled("also in", join(finding.other_ops)) +
           labelled("model", finding.onnx, "code") +
           labelled("to reproduce", finding.replay, "code");
  std::string html = tag("h3", escaped(headline(without_paths))) + facts_table(facts);
  if (finding.heat_map) html += heat_map_html(*finding.heat_map, packed);
  if (finding.histogram) html += histogram_html(*finding.histogram);
  if (!finding.snippet.empty()) {
    html += tag("details", tag("summary", "The case in the engine's own language") +
                               tag("pre", escaped_lines(finding.snippet)));
  }
  return tag("article", html);
}

std::string change_text(const Change& change) {
  Names place;
  if (!change.name.empty()) place.push_back(change.name);
  if (change.step > 0) place.push_back(step_text(change.step, change.op));
  if (!change.engine.empty()) place.push_back("on " + change.engine);
  return join(place) + (place.empty() || change.message.empty() ? "" : ": ") + change.message;
}

}  // namespace

std::string failures_section(const Record& record, const std::string& suffix,
                             const std::string& advice) {
  std::string html;
  for (const Finding& finding : record.findings) {
    if (finding.kind == Fault::drift) continue;
    const auto engine = std::ranges::find(record.engines, finding.engine, &EngineSummary::name);
    html += failure_card(finding, engine != record.engines.end() && engine->packed);
  }
  return section("Failures" + suffix, html, advice);
}

std::string changes_section(const Record& record, const std::string& suffix) {
  Changes changes = record.changes;
  std::ranges::stable_sort(changes, {}, &Change::kind);
  std::string rows;
  for (const Change& change : changes) {
    const std::string kind(name_of(change.kind));
    rows += tag("tr", tag("th", kind, kind) + tag("td", escaped(change_text(change)))) + "\n";
  }
  const auto drift = std::ranges::find(record.findings, Fault::drift, &Finding::kind);
  const bool has_drift = drift != record.findings.end();
  if (has_drift) rows += labelled("to reproduce one", drift->replay, "code");
  return section("Changes from the baseline" + suffix, facts_table(rows),
                 has_drift ? "<i>Drift</i> is an error or a memory peak that has grown since the "
                             "baseline was recorded. If the change is intended, run again with "
                             "<code>--update-baseline</code>."
                           : "");
}

std::string errors_section(const Record& record) {
  ByName<double> worst;
  std::string head = tag("th", "op");
  for (const EngineSummary& engine : record.engines) {
    const std::string name = tag("b", escaped(engine.name)) + " ";
    head += tag("th", name + "error / bound", "number") + tag("th", name + "ULP", "number");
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
    std::string cells = tag("td", escaped(op));
    for (const EngineSummary& engine : record.engines) {
      const auto& accuracy = tally_of(record, engine).accuracy;
      const auto found = accuracy.find(op);
      cells += found == accuracy.end()
                   ? R"(<td class="number faint" colspan="2">no passing step</td>)"
                   : share_cell(found->second.error.share) +
                         tag("td", rough_number(found->second.error.ulps), "number");
    }
    rows += tag("tr", cells) + "\n";
  }
  return section(
      "Worst error of each op",
      (rows.empty() ? "" : wide_table(tag("tr", head) + rows)) +
          (exact.empty() ? "" : tag("p", "Exact in every passing step: " + escaped(join(exact)))),
      "Only steps that passed count here. " + std::string(error_terms));
}

std::string coverage_section(const Record& record, const std::string& suffix) {
  std::string html;
  for (const EngineSummary& engine : record.engines) {
    std::string lists;
    for (const Coverage& coverage : coverage_of(record, engine)) {
      if (coverage.hits.empty()) continue;
      std::string chips;
      for (const auto& [name, hits] : coverage.hits) {
        chips += tag("span", escaped(name) + " " + tag("span", std::to_string(hits), "faint"),
                     hits == 0 ? "chip missing" : "chip") +
                 " ";
      }
      const std::size_t all = coverage.hits.size();
      const std::string title =
          fmt::format("{} of {} {}", all - coverage.never_reached().size(), all, coverage.kind);
      lists += tag("details", tag("summary", title) + chips) + "\n";
    }
    if (!lists.empty()) html += tag("h3", escaped(engine.name)) + lists;
  }
  return section("Coverage" + suffix, html,
                 "How often passing steps reached each op, path and edge. A <i>path</i> is one of "
                 "an engine's ways to compute an op. An <i>edge</i> is a kind of shape at which "
                 "kernels tend to break.");
}

std::string html_page(const Record& record) {
  // A record does not tell `check` from `accuracy`.
  return page(banner(record.plan ? "lockstep fuzz" : "lockstep", name_of(record.outcome()),
                     record.outcome(), meaning_of(record)) +
              counts_of(record.tally) + caveats_of(record) +
              failures_section(record, "", failure_advice(record)) + changes_section(record) +
              section("This run", run_of(record)) + remarks_section(record) +
              errors_section(record) + layers_section(record) + coverage_section(record));
}

}  // namespace lockstep::fuzz
