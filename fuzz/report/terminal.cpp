// The summary of a run. Whatever limits the meaning of a pass is shown even without --verbose.

#include "common/base/text.h"
#include "fuzz/report/summary_rows.h"

namespace lockstep::fuzz {
namespace {

constexpr std::size_t most_remarks = 12;

std::string brief_list(const Names& items, Detail detail) {
  constexpr std::size_t few = 6;
  if (detail == Detail::verbose || items.size() <= few) return join(items);
  return fmt::format("{} and {} more, which --verbose lists", join(std::span(items).first(few)),
                     items.size() - few);
}

/// `prod 2, mod 1`
std::string steps_by_op(const Counts& by_op, Detail detail) {
  const auto text_of = [](const auto& op) { return fmt::format("{} {}", op.first, op.second); };
  return brief_list(collect<std::string>(by_op, text_of), detail);
}

struct UnprovenWords {
  const char* why;
  const char* next;
};

UnprovenWords words_for(UnprovenStep::Reason reason) {
  // In the order of the reasons.
  constexpr std::array<UnprovenWords, 6> words{
      {{"has an error bound too wide to catch a bug",
        "give the step other input values, or fewer terms to combine"},
       {"is a sum too long to check", "give the step other input values, or fewer terms to add"},
       {"has values that are not promised",
        "give the step values in the range that the engine declares"},
       {"swaps NaN and numbers", "give the step input values that keep its result finite"},
       {"gives NaN or infinities", "give --input values that keep the model finite"},
       {"erred beyond rounding, but not on fresh values",
        "check the case again with other input values"}}};
  return words.at(static_cast<std::size_t>(reason));
}

std::string describe(const Change& change) {
  std::string text = change.engine.empty() ? "" : change.engine + ": ";
  text += change.name;
  if (change.step > 0) text += ", " + step_text(change.step, change.op);
  return printable(text + (change.name.empty() || change.message.empty() ? "" : ": ") +
                   change.message);
}

/// What did not pass, but is no failure either.
std::string remarks(const Record& record, Paint paint) {
  std::string text;
  const auto remark = [&](const char* word, const std::string& subject, const Names& lines) {
    text += fmt::format("{} {}\n", paint.notable(word), printable(subject));
    for (const std::string& line : lines) text += fmt::format("  {}\n", printable(line));
  };
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.status == Verdict::Status::skipped) remark("SKIP", verdict.name, {verdict.reason});
  }
  std::size_t unproven = 0;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.unproven.empty() || ++unproven > most_remarks) continue;
    remark("UNPROVEN", verdict.name,
           {unproven_text(verdict),
            fmt::format("next: {}", words_for(verdict.unproven[0].reason).next)});
  }
  std::size_t lossy = 0;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.losses.empty() || ++lossy > most_remarks) continue;
    Names lines =
        collect<std::string>(verdict.losses, [](const Loss& loss) { return headline(loss); });
    lines.push_back(
        fmt::format("next: run `lockstep precision {}` to find the steps to keep in float32",
                    verdict.file.empty() ? "CASE" : shell_word(verdict.file)));
    remark("LOST VALUES", verdict.name, lines);
  }
  for (const std::string& entry : record.now_passing)
    remark("NOW PASSES", "the known failure " + entry, {"next: remove it from the --known file"});
  Changes changes = record.changes;
  if (!record.findings.empty())
    std::erase_if(changes, [](const Change& change) { return change.kind == Change::Kind::drift; });
  return text + describe(changes, most_remarks, paint);
}

std::string checked_text(const Record& record, Detail detail) {
  const Tally& tally = record.tally;
  const bool are_models =
      !record.verdicts.empty() &&
      std::ranges::none_of(record.verdicts, [](const auto& each) { return each.layers.empty(); });
  const double rate = static_cast<double>(tally.cases()) / std::max(record.seconds, 1e-3);
  return fmt::format("{} with {} against a float64 reference, in {:.1f} s{}{}",
                     count_text(tally.cases(), are_models ? "model" : "case"),
                     count_text(tally.steps, "step"), record.seconds,
                     detail == Detail::verbose ? fmt::format(" ({:.0f} a second)", rate) : "",
                     record.interrupted ? "; interrupted" : "");
}

std::string reached_text(const Record& record, const EngineSummary& engine) {
  const auto share = [](const Coverage& coverage, const char* noun) {
    return fmt::format("{} of {} {}", coverage.hits.size() - coverage.never_reached().size(),
                       coverage.hits.size(), noun);
  };
  const auto [ops, paths, edges] = coverage_of(record, engine);
  return share(ops, "ops") + (paths.hits.empty() ? "" : ", " + share(paths, "kernel paths"));
}

/// Engines mostly miss the same ops, and then share a row.
std::string untested_op_rows(const Record& record, Detail detail) {
  std::map<Names, Names> engines_by_ops;
  for (const EngineSummary& engine : record.engines) {
    const Names ops = coverage_of(record, engine).front().never_reached();
    if (!ops.empty()) engines_by_ops[ops].push_back(engine.name);
  }
  std::string rows;
  for (const auto& [ops, engines] : engines_by_ops) {
    rows += summary_row(
        rows.empty() ? "not tested" : "",
        printable(fmt::format("on {}: {}", join(engines, " and "), brief_list(ops, detail))));
  }
  return rows;
}

std::string rounding_bias_text(const Bias& bias) {
  // Rounding to nearest leaves a mean of 1,000 errors within a tenth of a ULP.
  if (bias.elements < 1000) return "";
  const double mean = bias.total / static_cast<double>(bias.elements);
  if (std::abs(mean) <= 0.1) return "";
  return fmt::format("16-bit results are rounded {} zero, by {:.2f} ULP on average",
                     mean < 0 ? "toward" : "away from", std::abs(mean));
}

/// The commonest reasons.
std::string skip_rows(const Counts& skips) {
  std::multimap<std::int64_t, std::string, std::greater<>> ranked;
  for (const auto& [reason, count] : skips) ranked.emplace(count, reason);
  std::string rows;
  auto entry = ranked.begin();
  for (int shown = 0; shown < 4 && entry != ranked.end(); ++shown, ++entry)
    rows += summary_row(shown == 0 ? "skipped" : "",
                        count_text(entry->first, "case") + ": " + printable(entry->second));
  return rows;
}

/// What the run's passes do not show.
std::string limit_rows(const Record& record, Detail detail) {
  const Tally& tally = record.tally;
  std::string rows = record.plan ? untested_op_rows(record, detail) : "";
  if (!tally.statistical.empty())
    rows += summary_row("statistical", printable(statistical_text(tally, detail)));
  if (!tally.unproven.empty())
    rows += summary_row("unproven", printable(unproven_text(tally, detail)));
  rows += engine_rows(record, "not checked", [&](const auto& engine) {
    const EngineTally& counted = tally_of(record, engine);
    return counted.checks + counted.regions > 0 && counted.memory_checks == 0
               ? "memory leaks, since the engine does not report its memory"
               : "";
  });
  rows += engine_rows(record, "rounding", [&](const auto& engine) {
    return rounding_bias_text(tally_of(record, engine).bias);
  });
  return record.plan ? rows + skip_rows(tally.skips) : rows;
}

/// A campaign has one finding for each cause, however many cases showed it.
std::string cause_rows(const Record& record) {
  std::string rows;
  for (const Finding& finding : record.accepted) {
    const std::string cases =
        finding.count == 0 ? "not met in this run" : count_text(finding.count, "case");
    rows += summary_row(&finding == record.accepted.data() ? "known" : "",
                        cases + ": " + printable(headline(finding)));
  }
  for (const Finding& finding : record.findings) {
    rows +=
        summary_row(&finding == record.findings.data() ? "findings" : "",
                    printable(fmt::format(
                        "{}: {}{}", count_text(finding.count, "case"),
                        finding.file.empty() ? finding.name : finding.file,
                        finding.other_ops.empty() ? "" : ", also in " + join(finding.other_ops))));
  }
  if (record.findings.empty()) return rows;
  return rows + summary_row("next",
                            "to fuzz past these findings, save a report with --json FILE and pass "
                            "it as --known FILE");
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
  const std::string losses = "; 16-bit storage loses values in " + count_text(lossy, "case");
  return (record.held() ? paint.good(counts) : paint.bad(counts)) +
         (lossy > 0 ? paint.notable(losses) : "") + "\n";
}

}  // namespace

std::string Paint::with(std::string_view code, std::string_view text) const {
  return on ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string count_text(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string unproven_text(const Tally& tally, Detail detail) {
  if (tally.unproven.empty()) return "";
  return fmt::format("{} of {} steps could not be judged right or wrong: {}",
                     total_of(tally.unproven), tally.steps, steps_by_op(tally.unproven, detail));
}

std::string statistical_text(const Tally& tally, Detail detail) {
  if (tally.statistical.empty()) return "";
  std::string text = fmt::format(
      "{} of {} steps are not proved, but their errors look like rounding, and a result {:.2g}% "
      "off would have failed: {}",
      total_of(tally.statistical), tally.steps, 100 * tally.sensitivity,
      steps_by_op(tally.statistical, detail));
  if (tally.longest_region <= 1) return text;
  return text + fmt::format(". Groups of up to {} steps were checked only by their last result",
                            tally.longest_region);
}

std::string unproven_text(const Verdict& verdict) {
  const auto first =
      std::span(verdict.unproven).first(std::min<std::size_t>(verdict.unproven.size(), 5));
  const auto steps = collect<std::string>(first, [](const UnprovenStep& each) {
    return fmt::format("{} on {} {}", step_text(each.step, each.op, each.node), join(each.engines),
                       words_for(each.reason).why);
  });
  return join(steps, "; ") + (first.size() < verdict.unproven.size() ? "; and more" : "");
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
      if (change.kind == kind && ++count <= most) text += summary_row(label, describe(change));
    }
    if (count > most)
      text += summary_row(label, fmt::format("and {} more, which --json lists", count - most));
  }
  return text;
}

std::string summarise(const Record& record, Paint paint, Detail detail) {
  std::string text = remarks(record, paint);
  text +=
      engine_rows(record, "devices", [](const auto& engine) { return printable(engine.device); });
  if (record.plan) text += summary_row("seed", std::to_string(record.plan->seed));
  text += summary_row("checked", checked_text(record, detail));
  if (record.plan || detail == Detail::verbose) {
    text += engine_rows(record, "reached",
                        [&](const auto& engine) { return reached_text(record, engine); });
  }
  if (detail == Detail::verbose) text += measurement_rows(record);
  text += limit_rows(record, detail);
  if (record.plan) text += cause_rows(record);
  return text + last_line(record, paint);
}

}  // namespace lockstep::fuzz
