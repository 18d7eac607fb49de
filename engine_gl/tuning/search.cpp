#include "engine_gl/tuning/search.h"

#include <algorithm>
#include <bit>
#include <set>

#include "common/base/text.h"
#include "common/formats/json.h"
#include "engine_gl/device/program.h"

namespace lockstep::gl {
namespace {

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(share * static_cast<double>(values.size())));
}

/// Times of an incumbent and a challenger. They take turns, so that a drift slows both alike.
struct Race {
  void add(double incumbents, double challengers) {
    before.push_back(incumbents);
    after.push_back(challengers);
    ratios.push_back(challengers / incumbents);
  }
  double ratio() const { return quantile(ratios, 0.5); }
  double before_ms() const { return 1000 * quantile(before, 0.5); }
  /// By a margin, in over three rounds of four, and with the best time, which noise touches least.
  bool is_won(double margin) const {
    return ratio() < 1 - margin && quantile(ratios, 0.75) < 1 &&
           std::ranges::min(after) < std::ranges::min(before);
  }
  bool is_hopeless() const { return std::ranges::min(ratios) > 1; }

  std::vector<double> before;
  std::vector<double> after;
  std::vector<double> ratios;
};

/// Of steps, where noise is greater; and of the whole graph.
constexpr double step_margin = 0.05;
constexpr double whole_margin = 0.02;

/// `time` runs a trial once.
ByCall<Race> race(Trial& incumbent, Trial& challenger,
                  const std::function<ByCall<double>(Trial&)>& time) {
  constexpr int early_rounds = 3;
  constexpr int least_rounds = 9;
  constexpr int most_rounds = 101;
  constexpr double enough_seconds = 0.25;
  ByCall<Race> races;
  double spent = 0;
  for (int round = 0; round < least_rounds || (round < most_rounds && spent < enough_seconds);
       ++round) {
    const auto is_hopeless = [](const auto& entry) { return entry.second.is_hopeless(); };
    if (round == early_rounds && std::ranges::all_of(races, is_hopeless)) break;
    // Thue and Morse's order has no period that a scheduler or a cache could fall in with.
    const bool challenger_starts = std::popcount<unsigned>(round) % 2 == 0;
    ByCall<double> after = challenger_starts ? time(challenger) : ByCall<double>();
    const ByCall<double> before = time(incumbent);
    if (!challenger_starts) after = time(challenger);
    for (const auto& [call, seconds] : before) {
      races[call].add(seconds, after.at(call));
      spent += seconds + after.at(call);
    }
  }
  return races;
}

class Search {
 public:
  Search(const SearchSpace& space, const Tunings& known)
      : space_(space), known_(known), best_(known) {
    within_time([&] {
      incumbent_ = space_.build(known_);
      usual_steps_ = incumbent_->steps;
    });
    for (const Trial::Step& step : usual_steps_) {
      if (step.is_tunable && !known_.contains(step.call)) open_.insert(step.call);
    }
  }

  TuningReport run(Tunings& tunings) {
    if (open_.empty()) return report_;
    for (const Candidates& candidates : space_.candidates) choose_among(candidates);
    confirm();
    tunings = best_;
    // A later search need not try these again.
    if (report_.is_complete) {
      for (const std::string& call : open_) tunings.try_emplace(call);
    }
    return report_;
  }

 private:
  /// Does the work only if there would still be time to confirm what has been found.
  void within_time(const std::function<void()>& work) {
    constexpr double trials_to_end = 2;
    const double left = space_.seconds_left();
    if (left <= trials_to_end * longest_seconds_) {
      report_.is_complete = false;
      return;
    }
    work();
    longest_seconds_ = std::max(longest_seconds_, left - space_.seconds_left());
  }

  /// Null, with the reason in the report, unless every step gives what the defaults gave.
  std::unique_ptr<Trial> build_checked(const Tunings& tunings, const std::string& name) {
    const auto refuse = [&](const Error& error) {
      report_.refused.push_back(fmt::format("{}: {}", name, error.what()));
    };
    try {
      std::unique_ptr<Trial> trial = space_.build(tunings);
      const auto [usual, own] = std::ranges::mismatch(usual_steps_, trial->steps, {},
                                                      &Trial::Step::result, &Trial::Step::result);
      if (usual == usual_steps_.end() && own == trial->steps.end()) return trial;
      report_.wrong.push_back(fmt::format("{} changes the result of {}", name,
                                          usual != usual_steps_.end() ? usual->call : own->call));
    } catch (const BuildError& error) {
      refuse(error);
    } catch (const LimitError& error) {
      refuse(error);
    }
    return nullptr;
  }

  /// The open calls that the trial draws with other shaders than the incumbent does.
  std::set<std::string> changed_by(const Trial& trial) const {
    std::set<std::string> calls;
    for (std::size_t i = 0; i < trial.steps.size(); ++i) {
      const Trial::Step& step = trial.steps[i];
      if (step.shaders != incumbent_->steps[i].shaders && open_.contains(step.call))
        calls.insert(step.call);
    }
    return calls;
  }

  ByCall<Race> race_steps(Trial& challenger) {
    const std::set<std::string> changed = changed_by(challenger);
    if (changed.empty()) return {};
    return race(*incumbent_, challenger, [&](Trial& trial) {
      ByCall<double> times = trial.time_steps();
      std::erase_if(times, [&](const auto& entry) { return !changed.contains(entry.first); });
      return times;
    });
  }

  /// Each candidate is tried on all open calls at once, since those share their programs.
  void choose_among(const Candidates& candidates) {
    Tunings winners = best_;
    ByCall<double> ratios;
    for (const Dict& candidate : candidates) {
      within_time([&] {
        Tunings tried = best_;
        for (const std::string& call : open_)
          tried[call] = parse_fields<Tuning>(print_fields(tried[call]).overlaid(candidate));
        const std::unique_ptr<Trial> trial = build_checked(tried, settings_text(candidate));
        if (!trial) return;
        for (const auto& [call, result] : race_steps(*trial)) {
          double& least = ratios.try_emplace(call, 1).first->second;
          if (!result.is_won(step_margin) || result.ratio() >= least) continue;
          least = result.ratio();
          winners[call] = tried[call];
        }
      });
    }
    if (winners == best_) return;
    if (std::unique_ptr<Trial> trial = build_checked(winners, mixed)) {
      incumbent_ = std::move(trial);
      best_ = winners;
    }
  }

  /// The best of many noisy races may have won by luck, so each must beat the defaults once more.
  void confirm() {
    std::unique_ptr<Trial> tuned;
    if (best_ != known_) {
      tuned = std::move(incumbent_);
      incumbent_ = space_.build(known_);
      const Tunings found = std::exchange(best_, known_);
      for (const auto& [call, result] : race_steps(*tuned)) {
        if (!found.contains(call) || !result.is_won(step_margin)) continue;
        best_[call] = found.at(call);
        report_.steps.push_back({call, print_fields(best_[call]), result.before_ms(),
                                 result.before_ms() * result.ratio()});
      }
      if (best_ != found) {
        tuned = nullptr;
        if (best_ != known_) tuned = build_checked(best_, mixed);
      }
    }
    const Race whole = race(*incumbent_, tuned ? *tuned : *incumbent_, [](Trial& trial) {
                         return ByCall<double>{{"", trial.time_whole()}};
                       }).at("");
    report_.tuned_ms = report_.default_ms = whole.before_ms();
    if (tuned && whole.is_won(whole_margin)) {
      report_.tuned_ms *= whole.ratio();
    } else {
      best_ = known_;
      report_.steps.clear();
    }
  }

  static constexpr const char* mixed = "the mix of the winners";

  const SearchSpace& space_;
  const Tunings known_;
  Tunings best_;
  /// Built under `best_`.
  std::unique_ptr<Trial> incumbent_;
  std::vector<Trial::Step> usual_steps_;
  /// The calls to tune.
  std::set<std::string> open_;
  double longest_seconds_ = 0;
  TuningReport report_;
};

}  // namespace

std::vector<Candidates> candidates_for(const Settings& settings) {
  const auto each = [&]<class Choice>(const char* member, Choice /*tag*/) {
    return collect<Dict>(settings.choices<Choice>(), [&](Choice choice) {
      return Dict{{member, name_of(choice)}};
    });
  };
  // This takes the most programs, and so would slow all that came after it.
  const Candidates apart{{{"own_programs", true}}};
  if (settings.stage == Stage::fragment) return {apart};
  return {each("product_tile", ProductTile()), each("line_tile", LineTile()),
          each("stage", Stage()), each("work_group", WorkGroup()), apart};
}

TuningReport search(const SearchSpace& space, Tunings& tunings) {
  return Search(space, tunings).run(tunings);
}

}  // namespace lockstep::gl
