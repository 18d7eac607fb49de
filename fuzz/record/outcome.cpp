// Whether a run is a pass, and if not, what to do about it.

#include "common/base/text.h"
#include "fuzz/record/record.h"

namespace lockstep::fuzz {
namespace {

using Gaps = std::vector<Gap>;

bool is_model(const Verdict& verdict) { return !verdict.layers.empty(); }

bool is_waived(const Gap& gap, Proof proof) { return proof == Proof::waived && !gap.is_total; }

std::string first_few(std::span<const std::string> items, std::string_view separator = ", ") {
  constexpr std::size_t few = 3;
  if (items.size() <= few) return join(items, separator);
  return fmt::format("{}{}and {} more", join(items.first(few), separator), separator,
                     items.size() - few);
}

std::string skips_text(const Tally& tally) {
  const auto commonest = std::ranges::max_element(tally.skips, {}, &Counts::value_type::second);
  return fmt::format("{} of {} cases were skipped{}", tally.skipped, tally.cases(),
                     commonest == tally.skips.end()
                         ? ""
                         : fmt::format(" ({} of them: {})", commonest->second, commonest->first));
}

/// A campaign is meant to be stopped by Ctrl-C, but not by a job runner that has lost patience.
bool was_cut_short(const Record& record) {
  return record.terminated ||
         (record.interrupted && (!record.plan || record.tally.passed + record.tally.known == 0));
}

void add_case_gaps(const Record& record, Gaps& gaps) {
  const Tally& tally = record.tally;
  if (was_cut_short(record)) {
    gaps.push_back(
        {"the run was interrupted before it had checked all its cases: run it again, "
         "with more time",
         true});
  } else if (2 * tally.skipped > tally.cases()) {
    gaps.push_back({skips_text(tally) + ": choose cases, ops or settings that the engines support",
                    tally.skipped == tally.cases()});
  } else if (tally.cases() == 0 && record.errors.empty() && record.findings.empty()) {
    gaps.push_back({"no case ran: give the run more cases or more time", true});
  }
}

void add_model_gaps(const Verdict& verdict, Gaps& gaps) {
  const auto add = [&](const std::string& text) { gaps.push_back({verdict.name + ": " + text}); };
  std::ranges::for_each(verdict.unchecked, add);
  const auto loss = std::ranges::find_if(verdict.losses, &Loss::spoils_outputs);
  const auto empty =
      std::ranges::find(verdict.unproven, UnprovenStep::Reason::no_numbers, &UnprovenStep::reason);
  if (is_model(verdict) && loss != verdict.losses.end()) {
    add(
        fmt::format("16-bit storage on {} spoils the outputs, from the node {} on: `lockstep "
                    "precision` finds the nodes to keep in float32",
                    loss->engine, quote(loss->node)));
  } else if (empty != verdict.unproven.end()) {
    add(
        fmt::format("the node {} gives NaN or infinities, which test nothing: give --input values "
                    "that keep the model finite",
                    quote(empty->node)));
  }
}

Gap unproven_steps(const Tally& tally) {
  return {
      fmt::format("{} of {} steps are unproven ({}): give them other input values, or shorter sums",
                  total_of(tally.unproven), tally.steps,
                  first_few(collect<std::string>(tally.unproven, &Counts::value_type::first)))};
}

/// The ops under test of which an engine has neither a proved step nor a finding.
void add_op_gaps(const Record& record, const EngineSummary& engine, Gaps& gaps) {
  Names lacking;
  Names unproven;
  Names unreached;
  for (const std::string& op : record.plan->ops) {
    const auto is_about_op = [&](const Finding& finding) { return finding.involves(op); };
    if (tally_of(record, engine).ops.contains(op) ||
        std::ranges::any_of(record.accepted, is_about_op) ||
        std::ranges::any_of(record.findings, is_about_op))
      continue;
    if (std::ranges::count(engine.lacks, op) > 0) {
      lacking.push_back(op);
    } else if (record.tally.unproven.contains(op)) {
      unproven.push_back(op);
    } else if (record.has_named_ops) {
      unreached.push_back(op);
    }
  }
  const auto add = [&](const Names& ops, const char* what, const char* advice) {
    if (!ops.empty())
      gaps.push_back({fmt::format("{} {} {}: {}", engine.name, what, first_few(ops), advice)});
  };
  add(lacking, "lacks", "leave such ops out of --ops");
  add(unproven, "had only unproven steps of", "run more cases");
  add(unreached, "ran no step of", "run more cases, or see why they are skipped");
}

/// A case file may overflow on purpose, so only a model's losses count.
bool fails_strictness(const Record& record) {
  return record.proof == Proof::demanded &&
         (!record.tally.unproven.empty() || !record.tally.statistical.empty() ||
          std::ranges::any_of(record.verdicts, [](const Verdict& verdict) {
            return is_model(verdict) && !verdict.losses.empty();
          }));
}

}  // namespace

std::string no_pass_text(const std::vector<Gap>& gaps, Proof proof) {
  Names texts;
  for (const Gap& gap : gaps) {
    if (!is_waived(gap, proof)) texts.push_back(gap.text);
  }
  if (texts.empty()) return "";
  const bool may_be_waived = proof == Proof::wanted && std::ranges::none_of(gaps, &Gap::is_total);
  return printable("not a pass: " + first_few(texts, "; ") +
                   (may_be_waived ? "; or accept this with --allow-unproven" : ""));
}

std::vector<Gap> Record::gaps() const {
  Gaps all;
  add_case_gaps(*this, all);
  all.insert(all.end(), other_gaps.begin(), other_gaps.end());
  for (const Verdict& verdict : verdicts) add_model_gaps(verdict, all);
  for (const EngineSummary& engine : engines) {
    if (plan) add_op_gaps(*this, engine, all);
  }
  // A campaign draws some steps that prove nothing, and makes up for them with others.
  if (!tally.unproven.empty() && (!plan || proof == Proof::demanded))
    all.push_back(unproven_steps(tally));
  std::ranges::stable_partition(all, &Gap::is_total);
  return all;
}

std::string Record::shortfall() const {
  if (!findings.empty() || !errors.empty()) return "";
  std::string text = no_pass_text(gaps(), proof);
  if (!text.empty() || !fails_strictness(*this)) return text;
  return tally.statistical.empty()
             ? "not a pass: 16-bit storage loses values of a model, which --strict forbids: "
               "`lockstep precision` finds the nodes to keep in float32"
             : fmt::format(
                   "not a pass: {} steps are only statistical, which --strict forbids: leave out "
                   "--strict to accept them",
                   total_of(tally.statistical));
}

Outcome Record::outcome() const {
  if (!findings.empty() || !errors.empty() || fails_strictness(*this)) return Outcome::failed;
  return shortfall().empty() ? Outcome::passed : Outcome::inconclusive;
}

std::vector<std::string> Record::warnings() const {
  Names all;
  if (const auto for_memory = tally.skips.find(Verdict::out_of_memory);
      for_memory != tally.skips.end()) {
    all.push_back(fmt::format("{} of {} cases were skipped, {} of them as {}", tally.skipped,
                              tally.cases(), for_memory->second, for_memory->first));
  } else if (10 * tally.skipped > tally.cases() && 2 * tally.skipped <= tally.cases()) {
    all.push_back(printable(skips_text(tally)));
  }
  for (const Verdict& verdict : verdicts) {
    for (const std::string& warning : verdict.warnings)
      all.push_back(printable(verdict.name + ": " + warning));
  }
  for (const Gap& gap : gaps()) {
    if (is_waived(gap, proof)) all.push_back(printable(gap.text));
  }
  return all;
}

}  // namespace lockstep::fuzz
