#include <cmath>
#include <set>

#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/baseline/baseline.h"

namespace lockstep::fuzz {
namespace {

using Kind = Change::Kind;

class EngineComparison {
 public:
  EngineComparison(const EngineRecord& before, const EngineRecord& now, const Margins& margins,
                   Comparison& into)
      : before_(before), now_(now), margins_(margins), into_(into) {}

  void run() {
    compare_engines();
    Records old_ones;
    for (const CaseRecord& old : before_.cases) {
      if (same_case(now_, old) == nullptr) old_ones.push_back(&old);
    }
    Records new_ones;
    for (const CaseRecord& record : now_.cases) {
      const CaseRecord* old = same_case(before_, record);
      // A case without a name gets a new one whenever its line moves.
      if (old == nullptr && !record.digest.empty())
        old = take(old_ones, record, &CaseRecord::digest);
      old != nullptr ? compare_steps(*old, record) : new_ones.push_back(&record);
    }
    for (const CaseRecord* record : new_ones)
      add(take(old_ones, *record, &CaseRecord::name) != nullptr ? Kind::edited : Kind::added,
          *record);
    for (const CaseRecord* old : old_ones) add(Kind::missing, *old);
    if (!revised_.empty()) {
      add(Kind::note, {},
          fmt::format(
              "lockstep has changed the bounds or kernels of {}; only their absolute errors "
              "are compared until the baseline is updated",
              join(revised_)));
    }
  }

 private:
  using Records = std::vector<const CaseRecord*>;

  /// Takes out the first of `records` that agrees with `like` in one member. Null if none does.
  static const CaseRecord* take(Records& records, const CaseRecord& like,
                                std::string CaseRecord::*member) {
    const auto found = std::ranges::find(records, like.*member, member);
    if (found == records.end()) return nullptr;
    const CaseRecord* taken = *found;
    records.erase(found);
    return taken;
  }

  static const CaseRecord* same_case(const EngineRecord& engine, const CaseRecord& record) {
    const auto found = std::ranges::lower_bound(engine.cases, record.key(), {}, &CaseRecord::key);
    return found != engine.cases.end() && found->key() == record.key() ? &*found : nullptr;
  }

  void add(Kind kind, const CaseRecord& record, const std::string& message = "",
           const StepMeasure& step = {}, double amount = 0) {
    into_.changes.push_back(
        {kind, now_.name, record.name, step.step, step.op, message, record.digest, amount});
  }

  void compare_engines() {
    if (before_.device != now_.device) {
      add(Kind::note, {},
          fmt::format("the {} has changed from {} to {}",
                      before_.model == now_.model ? "driver's version" : "device", before_.device,
                      now_.device));
    }
    if (before_.settings != now_.settings) {
      add(Kind::note, {},
          fmt::format("the settings have changed from [{}] to [{}]",
                      settings_text(before_.settings), settings_text(now_.settings)));
    }
    const StepMeasure trap{.op = "trap"};
    for (const std::string& name : now_.traps) {
      if (std::ranges::count(before_.traps, name) == 0)
        add(Kind::drift, {name}, "the driver did not have this trap", trap);
    }
    for (const std::string& name : before_.traps) {
      if (std::ranges::count(now_.traps, name) == 0)
        add(Kind::improved, {name}, "the driver no longer has this trap", trap);
    }
  }

  bool exceeds(const ErrorSize& a, const ErrorSize& b) const {
    const double factor = 1 + margins_.error;
    return a.ulps > margins_.free_ulps &&
           (a.ulps > b.ulps * factor || a.absolute > b.absolute * factor ||
            a.share > b.share * factor);
  }

  bool exceeds(std::int64_t a, std::int64_t b) const {
    return a - b > margins_.free_bytes &&
           static_cast<double>(a) > static_cast<double>(b) * (1 + margins_.memory);
  }

  std::optional<Kind> movement(const auto& old, const auto& now) const {
    if (exceeds(now, old)) return Kind::drift;
    return exceeds(old, now) ? std::optional(Kind::improved) : std::nullopt;
  }

  /// Adds any change in a step's error, and says whether its result may be another one now.
  bool compare_errors(const CaseRecord& record, const StepMeasure& old, const StepMeasure& step,
                      bool has_other_operands) {
    const bool is_revised = old.revision != step.revision;
    if (is_revised) revised_.insert(step.op);
    // Under another bound, other elements are measured, and only the absolute error means the same.
    const ErrorSize before =
        is_revised ? ErrorSize{step.error.ulps, old.error.absolute, step.error.share} : old.error;
    const std::optional<Kind> kind = movement(before, step.error);
    const auto report = [&](Kind as, const char* remark) {
      add(as, record,
          fmt::format("the error went from {:.3g} to {:.3g} ULP (absolute {:.3g} to {:.3g}; {:.3g} "
                      "to {:.3g} of its bound){}",
                      old.error.ulps, step.error.ulps, old.error.absolute, step.error.absolute,
                      old.error.share, step.error.share, remark),
          step, step.error.absolute);
    };
    if (kind == Kind::drift && has_other_operands) {
      report(Kind::uncompared, ", but an earlier step now gives it other operands");
    } else if (kind == Kind::drift && is_revised && old.error.absolute == 0) {
      report(Kind::uncompared, ", but its earlier bound may have left the error unmeasured");
    } else if (kind == Kind::drift || (kind && !is_revised && !has_other_operands)) {
      report(*kind, "");
    }
    return has_other_operands || kind || (is_revised && old.error.absolute != step.error.absolute);
  }

  void compare_steps(const CaseRecord& before, const CaseRecord& now) {
    ++into_.compared;
    std::set<std::int64_t> moved;
    const auto has_moved = [&](std::int64_t step) { return moved.contains(step); };
    std::map<std::int64_t, const StepMeasure*> old_steps;
    for (const StepMeasure& step : before.steps) old_steps.emplace(step.step, &step);
    for (const StepMeasure& step : now.steps) {
      const StepMeasure* old = old_steps[step.step];
      if (old == nullptr) {
        add(Kind::uncompared, now, "the earlier run did not measure this step", step);
        continue;
      }
      if (compare_errors(now, *old, step, std::ranges::any_of(step.uses, has_moved)))
        moved.insert(step.step);
      if (const auto kind = movement(old->peak_bytes, step.peak_bytes)) {
        add(*kind, now,
            fmt::format("peak memory went from {} to {}", bytes_text(old->peak_bytes),
                        bytes_text(step.peak_bytes)),
            step, static_cast<double>(step.peak_bytes));
      }
    }
  }

  const EngineRecord& before_;
  const EngineRecord& now_;
  const Margins& margins_;
  Comparison& into_;
  std::set<std::string> revised_;
};

}  // namespace

void Margins::validate() const {
  for (const auto& [option, value] : {std::pair{"--margin", error},
                                      {"--memory-margin", memory},
                                      {"--free-ulps", free_ulps},
                                      {"--free-bytes", static_cast<double>(free_bytes)}})
    require(value >= 0 && std::isfinite(value), "{} must be a finite number, and at least 0",
            option);
}

void Comparison::add(const EngineRecord& before, const EngineRecord& now, const Margins& margins) {
  EngineComparison(before, now, margins, *this).run();
}

void Comparison::mark_unmeasured(const Record& later, bool all) {
  std::set<std::string> skipped;
  for (const Verdict& verdict : later.verdicts) {
    if (verdict.status == Verdict::Status::skipped) skipped.insert(verdict.name);
  }
  for (Change& change : changes) {
    if (change.kind != Kind::missing || !(all || skipped.contains(change.name))) continue;
    change.kind = Kind::uncompared;
    change.message = "the later run did not measure this case";
  }
}

std::int64_t Comparison::count(Change::Kind kind) const {
  return std::ranges::count(changes, kind, &Change::kind);
}

std::vector<Gap> Comparison::gaps(std::string_view advice) const {
  // A suite grows, so a few new cases are no gap.
  const bool is_mostly_new = count(Kind::added) > compared;
  if (compared > 0 && !is_mostly_new && count(Kind::edited) + count(Kind::uncompared) == 0)
    return {};
  std::vector<std::string> rest;
  for (const Kind kind : {Kind::edited, Kind::added, Kind::missing, Kind::uncompared}) {
    if (count(kind) > 0) rest.push_back(fmt::format("{} {}", count(kind), name_of(kind)));
  }
  return {{fmt::format("{} compared for drift{}: {}",
                       compared == 0 ? "no case could be" : "not all could be",
                       rest.empty() ? "" : " (" + join(rest) + ")", advice),
           compared == 0}};
}

}  // namespace lockstep::fuzz
