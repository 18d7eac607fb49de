#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {
namespace {

std::string row(std::string_view label, const std::string& text) {
  return fmt::format("{:<11} {}\n", label, text);
}

std::string of_node(const std::string& node) {
  return node.empty() ? "" : fmt::format(" of the node \"{}\"", node);
}

std::string extreme_text(const Extreme& extreme, std::string_view other) {
  if (extreme.share == 0) return "none";
  return fmt::format("{:.2g} of its bound, in {} ({:.9g} {} {:.9g})", extreme.share,
                     printable(extreme.op), extreme.got, other, extreme.other);
}

std::string coverage_text(const Record& record, const EngineSummary& engine) {
  std::vector<std::string> reached;
  std::string never;
  for (const Coverage& coverage : coverage_of(record, engine)) {
    const std::vector<std::string> missing = coverage.never_reached();
    reached.push_back(fmt::format("{} of {} {}", coverage.hits.size() - missing.size(),
                                  coverage.hits.size(), coverage.kind));
    if (record.plan && !missing.empty())
      never +=
          fmt::format("\n{:17}{} never reached: {}", "", coverage.kind, printable(join(missing)));
  }
  return join(reached) + never;
}

std::string checks_text(const EngineTally& tally) {
  std::string text = fmt::format("{}, {:.1f}% of them too weak on their own", tally.checks,
                                 100 * tally.weak_share());
  if (tally.probes > 0) text += fmt::format("; {} probes", tally.probes);
  if (tally.simulations > 0) text += fmt::format("; {} simulations", tally.simulations);
  if (tally.regions > 0)
    text += fmt::format("; {} regions, {} weak", tally.regions, tally.weak_regions);
  if (tally.compiled_programs > 0)
    text += fmt::format("; {} programs built", tally.compiled_programs);
  // Rounding to nearest leaves a mean of 1,000 errors within a tenth of a ULP.
  if (const double mean = tally.bias.total / static_cast<double>(tally.bias.elements);
      tally.bias.elements >= 1000 && std::abs(mean) > 0.1) {
    text += fmt::format("; 16-bit results are rounded {} zero, by {:.2f} ULP on average",
                        mean < 0 ? "toward" : "away from", std::abs(mean));
  }
  return text;
}

std::string steps_text(const Counts& by_op, const Tally& tally) {
  const auto ops = collect<std::string>(
      by_op, [](const auto& op) { return fmt::format("{} {}", op.first, op.second); });
  return fmt::format("{} of {} steps: {}", total_of(by_op), tally.steps, join(ops));
}

/// One row for each engine, with the label on the first.
std::string engine_rows(const Record& record, std::string_view label, auto text) {
  std::string rows;
  for (const EngineSummary& engine : record.engines) {
    rows += row(rows.empty() ? label : "",
                fmt::format("{:<4} {}", printable(engine.name), text(engine)));
  }
  return rows;
}

std::string describe(const Change& change) {
  std::string text = change.engine.empty() ? "" : change.engine + ": ";
  text += change.name;
  if (change.step > 0) text += fmt::format(", step {} ({})", change.step, change.op);
  return printable(text + (change.name.empty() || change.message.empty() ? "" : ": ") +
                   change.message);
}

/// What did not pass, but is no failure either.
std::string remarks(const Record& record, Paint paint) {
  std::string text;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.status != Verdict::Status::skipped) continue;
    text += fmt::format("{} {}\n  {}\n", paint.notable("SKIP"), printable(verdict.name),
                        printable(verdict.reason));
  }
  constexpr std::size_t most_listed = 12;
  std::size_t unproven = 0;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.unproven.empty() || ++unproven > most_listed) continue;
    text += fmt::format("{} {}\n  {}\n", paint.notable("UNPROVEN"), printable(verdict.name),
                        printable(unproven_text(verdict)));
  }
  std::size_t lossy = 0;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.losses.empty() || ++lossy > most_listed) continue;
    text += fmt::format("{} {}\n", paint.notable("LOST VALUES"), printable(verdict.name));
    for (const Loss& loss : verdict.losses)
      text += fmt::format("  {}\n", printable(headline(loss)));
  }
  for (const std::string& entry : record.now_passing) {
    text += fmt::format("{} the known failure {}\n", paint.notable("NOW PASSES"), printable(entry));
  }
  Changes changes = record.changes;
  if (!record.findings.empty())
    std::erase_if(changes, [](const Change& change) { return change.kind == Change::Kind::drift; });
  return text + describe(changes, most_listed, paint);
}

/// The commonest reasons.
std::string skip_rows(const Counts& skips) {
  std::multimap<std::int64_t, std::string, std::greater<>> ranked;
  for (const auto& [reason, count] : skips) ranked.emplace(count, reason);
  std::string rows;
  auto entry = ranked.begin();
  for (int shown = 0; shown < 4 && entry != ranked.end(); ++shown, ++entry)
    rows += row(shown == 0 ? "skipped" : "",
                fmt::format("{} x {}", entry->first, printable(entry->second)));
  return rows;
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
  constexpr std::string_view columns = "{:>5} {:<4} {:>9} {:>9}  {}";
  std::string rows =
      row("layers", fmt::format(columns, "step", "on", "ms", "of bound", "node, op and paths"));
  for (const Layer& layer : shown) {
    rows +=
        row("", printable(fmt::format(
                    columns, layer.step, layer.engine, fmt::format("{:.2f}", layer.milliseconds),
                    layer.is_wrong ? "WRONG" : fmt::format("{:.3f}", layer.share),
                    fmt::format("{}  {}  {}", layer.node, layer.op, join(layer.paths, " ")))));
  }
  return rows +
         (rest.empty()
              ? ""
              : row("", fmt::format("and {} more, which --html and --json list", rest.size())));
}

std::string last_line(const Record& record, Paint paint) {
  const Tally& tally = record.tally;
  const std::string counts =
      fmt::format("{} passed, {} failed, {} skipped{}", tally.passed, tally.failed, tally.skipped,
                  tally.known == 0 ? "" : fmt::format(", {} known", tally.known));
  if (const std::string shortfall = record.shortfall(); !shortfall.empty())
    return paint.bad(counts + ", but " + shortfall) + "\n";
  if (!record.errors.empty())
    return paint.bad(counts + ", but with an error: " + printable(record.errors.front())) + "\n";
  const auto lossy = std::ranges::count_if(
      record.verdicts, [](const Verdict& verdict) { return !verdict.losses.empty(); });
  const std::string losses = fmt::format(
      "; narrow storage loses values in {}, and `lockstep precision` finds the cure", lossy);
  return (record.held() ? paint.good(counts) : paint.bad(counts)) +
         (lossy > 0 ? paint.notable(losses) : "") + "\n";
}

}  // namespace

std::string Paint::with(std::string_view code, std::string_view text) const {
  return on ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string unproven_text(const Tally& tally) {
  return tally.unproven.empty() ? "" : steps_text(tally.unproven, tally);
}

std::string statistical_text(const Tally& tally) {
  if (tally.statistical.empty()) return "";
  const std::string text =
      fmt::format("{}; each would have failed if its result were {:.2g}% off",
                  steps_text(tally.statistical, tally), 100 * tally.sensitivity);
  return tally.longest_region <= 1 ? text
                                   : text + fmt::format(
                                                ". They end regions of up to {} steps, in which a "
                                                "fault shows only by its effect on that result",
                                                tally.longest_region);
}

std::string unproven_text(const Verdict& verdict) {
  const auto first =
      std::span(verdict.unproven).first(std::min<std::size_t>(verdict.unproven.size(), 5));
  const auto steps = collect<std::string>(first, [](const UnprovenStep& each) {
    constexpr std::array reasons{"",
                                 "",
                                 " has values that are not promised",
                                 " swaps NaN and numbers",
                                 " gives NaN or infinities",
                                 " erred beyond rounding, but not on fresh values"};
    return fmt::format("step {} ({}){} on {}{}", each.step, each.op, of_node(each.node),
                       join(each.engines), reasons.at(static_cast<int>(each.reason)));
  });
  return join(steps, "; ") + (first.size() < verdict.unproven.size() ? "; and more" : "");
}

std::string passes_text(const Finding& finding) {
  if (!finding.passes) return "";
  return finding.passes->empty() ? "it is right step by step, and needs no single pass"
                                 : "it is right without " + join(*finding.passes, ", or without ");
}

std::string headline(const Finding& finding) {
  const std::string paths = finding.paths.empty() ? "" : ", by " + join(finding.paths);
  if (!finding.nodes.empty()) {
    return fmt::format("{} is wrong in {} ({}){}", finding.engine, finding.op,
                       join(collect<std::string>(finding.nodes, quote)), paths);
  }
  const std::string region =
      finding.region.empty()
          ? ""
          : fmt::format(", the end of a region of {} from step {} whose values went unseen",
                        finding.region.size(), finding.region.front());
  return fmt::format("{} {} at step {} ({}){}{}{}", finding.engine,
                     finding.kind == Fault::drift ? "has drifted"
                     : finding.cause              ? "loses the answer"
                                                  : "is wrong",
                     finding.step, finding.op, of_node(finding.node), region, paths);
}

std::string headline(const Loss& loss) {
  return fmt::format("on {}, at step {} ({}){}: {}", loss.engine, loss.step, loss.op,
                     of_node(loss.node), loss.message);
}

std::string describe(const Finding& finding, Paint paint) {
  std::string text = fmt::format("{} {}\n", paint.bad("FAIL"), printable(finding.name));
  const auto line = [&](std::string_view label, const std::string& content) {
    if (!content.empty()) text += fmt::format("  {}{}\n", label, printable(content));
  };
  line("", headline(finding));
  line(fmt::format("{}: ", name_of(finding.kind)), finding.message);
  line("pattern: ", finding.pattern);
  if (finding.needs) {
    line("settings: ",
         finding.needs->empty() ? "none matters" : "it needs " + settings_text(*finding.needs));
  }
  line("compiled: ", passes_text(finding));
  if (finding.needs_optimiser)
    line("optimiser: ",
         *finding.needs_optimiser ? "it is right without it" : "it is wrong without it too");
  line("model: ", finding.onnx);
  line("replay: ", finding.replay);
  if (finding.file.empty() && finding.shrunk) line("unsaved case: ", compact_json(*finding.shrunk));
  constexpr std::size_t widest = 200;
  for (const std::string_view code : lines_of(finding.snippet))
    line("| ", std::string(code.substr(0, widest)) + (code.size() > widest ? " ..." : ""));
  return text;
}

std::string describe(const Changes& changes, std::size_t most, Paint paint) {
  using Kind = Change::Kind;
  std::string text;
  for (const Kind kind : {Kind::drift, Kind::improved, Kind::added, Kind::edited, Kind::missing,
                          Kind::uncompared, Kind::note}) {
    const std::string word = fmt::format("{:<11}", name_of(kind));
    const std::string label = kind == Kind::drift      ? paint.bad(word)
                              : kind == Kind::improved ? paint.good(word)
                                                       : paint.notable(word);
    std::size_t count = 0;
    for (const Change& change : changes) {
      if (change.kind == kind && ++count <= most) text += row(label, describe(change));
    }
    if (count > most)
      text += row(label, fmt::format("and {} more, which --json lists", count - most));
  }
  return text;
}

std::string summarise(const Record& record, Paint paint) {
  const Tally& tally = record.tally;
  std::string text = remarks(record, paint);
  text +=
      engine_rows(record, "devices", [](const auto& engine) { return printable(engine.device); });
  if (record.plan) text += row("seed", std::to_string(record.plan->seed));
  text +=
      row("cases", fmt::format("{} with {} steps, in {:.1f} s ({:.0f} a second){}", tally.cases(),
                               tally.steps, record.seconds,
                               static_cast<double>(tally.cases()) / std::max(record.seconds, 1e-3),
                               record.interrupted ? "; interrupted" : ""));
  text += engine_rows(record, "coverage",
                      [&](const auto& engine) { return coverage_text(record, engine); });
  text += engine_rows(record, "checks",
                      [&](const auto& engine) { return checks_text(tally_of(record, engine)); });
  if (!tally.statistical.empty()) text += row("statistical", printable(statistical_text(tally)));
  if (!tally.unproven.empty()) text += row("unproven", printable(unproven_text(tally)));
  text += engine_rows(record, "worst error", [&](const auto& engine) {
    return extreme_text(tally_of(record, engine).worst_error, "for");
  });
  if (record.engines.size() > 1) {
    text += row("difference",
                "largest between engines: " + extreme_text(tally.largest_difference, "and"));
  }
  if (const Extreme& apart = tally.output_difference; apart.share > 0) {
    text += row("outputs", fmt::format("differ between engines by up to {:.2g} of the largest "
                                       "value, in {} ({:.9g} and {:.9g})",
                                       apart.share, quote(apart.op), apart.got, apart.other));
  }
  text += engine_rows(record, "memory", [&](const auto& engine) {
    const bool faulty = std::ranges::any_of(record.findings, [&](const Finding& finding) {
      return finding.kind == Fault::memory && finding.engine == engine.name;
    });
    const EngineTally& counted = tally_of(record, engine);
    if (counted.memory_checks == 0) return std::string("not counted");
    return fmt::format("{} in {} checks{}", faulty ? "FAULTS" : "balanced", counted.memory_checks,
                       counted.peak_bytes == 0 ? "" : "; peak " + bytes_text(counted.peak_bytes));
  });
  if (record.verdicts.size() == 1 && !record.verdicts[0].layers.empty())
    text += layer_rows(record.verdicts[0]);
  if (record.plan) text += skip_rows(tally.skips);
  for (const Finding& finding : record.findings) {
    if (!record.plan) break;
    text += row(&finding == record.findings.data() ? "findings" : "",
                printable(fmt::format(
                    "{} x {}{}", finding.count, finding.file.empty() ? finding.name : finding.file,
                    finding.other_ops.empty() ? "" : ", also in " + join(finding.other_ops))));
  }
  for (const Finding& finding : record.accepted) {
    if (!record.plan) break;
    text += row(&finding == record.accepted.data() ? "known" : "",
                printable(fmt::format("{} x {}", finding.count, headline(finding))));
  }
  return text + last_line(record, paint);
}

}  // namespace lockstep::fuzz
