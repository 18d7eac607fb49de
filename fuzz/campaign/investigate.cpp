#include <deque>

#include "common/base/files.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Each smaller case that still hangs costs a whole timeout.
constexpr double patience_with_a_hang = 0.05;
constexpr std::int64_t earlier_cases_to_try = 40;
constexpr double seconds_to_confirm = 10;

/// Holds a worker to a deadline for as long as this lives.
struct Deadline {
  Deadline(Worker& held, const std::function<bool()>& is_late, double patience = 1) : worker(held) {
    worker.set_deadline(is_late, patience);
  }
  Deadline(const Deadline&) = delete;
  ~Deadline() { worker.set_deadline({}, 1); }

  Worker& worker;
};

class Investigation {
 public:
  Investigation(Worker& worker, const Finding& finding, const ShrinkOptions& options)
      : worker_(worker), finding_(finding), options_(options) {}

  std::optional<Shrunk> run(const Case& test_case, const History& history) {
    const auto is_late = [this] { return seconds_left() + grace_ < 0; };
    const Deadline deadline(worker_, is_late,
                            finding_.kind == Fault::timeout ? patience_with_a_hang : 1);
    // Most faults need no new process for each try, and that is a hundred times quicker.
    std::optional<Shrunk> shrunk = shrunk_by(false, test_case);
    if (shrunk) {
      // However late it is, a file must not be one that passes.
      grace_ = seconds_to_confirm;
      interrupted_ = false;
      if (confirm(check(true), shrunk->test_case, shrunk->finding)) return shrunk;
      shrunk->is_unfinished = true;
      if (interrupted_) return shrunk;
    }

    const Case& suspect = shrunk ? shrunk->test_case : test_case;
    std::optional<Shrunk> alone = shrunk_by(true, test_case);
    for (std::int64_t back = 1; !alone && history && back <= earlier_cases_to_try; ++back) {
      if (interrupted_ || seconds_left() < options_.time_limit.count() / 2) break;
      std::optional<Case> earlier;
      unless_interrupted([&] { earlier = history(back); });
      if (!earlier || earlier->model) break;
      if (!earlier->expect.error) alone = shrunk_by(true, suspect.after(*earlier));
    }
    if (alone || !interrupted_) return alone;
    return Shrunk{test_case, finding_, {}, true};
  }

 private:
  double seconds_left() const { return options_.time_limit.count() - stopwatch_.seconds(); }

  void unless_interrupted(const std::function<void()>& action) {
    try {
      if (!interrupted_) action();
    } catch (const Interrupted&) {
      interrupted_ = true;
    }
  }

  Check check(bool afresh) {
    return [this, afresh](const Case& test_case) {
      Verdict verdict{Verdict::Status::skipped, "interrupted"};
      if (afresh) worker_.forget();
      unless_interrupted([&] { verdict = worker_(test_case); });
      return verdict;
    };
  }

  std::optional<Shrunk> shrunk_by(bool afresh, const Case& test_case) {
    const std::optional<Finding> confirmed = confirm(check(afresh), test_case, finding_);
    if (!confirmed) return std::nullopt;
    // Some time must be left to try the result in a new process.
    ShrinkOptions sooner = options_;
    sooner.time_limit = Seconds(0.8 * seconds_left());
    const bool is_in_nodes = test_case.has_nodes() || !confirmed->nodes.empty();
    Shrunk shrunk =
        (is_in_nodes ? shrink_model : shrink)(check(afresh), test_case, *confirmed, sooner);
    shrunk.is_unfinished |= interrupted_;
    return shrunk;
  }

  Worker& worker_;
  const Finding& finding_;
  const ShrinkOptions& options_;
  Stopwatch stopwatch_;
  double grace_ = 0;
  bool interrupted_ = false;
};

}  // namespace

std::optional<Shrunk> investigate(Worker& worker, const Case& test_case, const Finding& finding,
                                  const ShrinkOptions& options, const History& history) {
  std::optional<Shrunk> shrunk = Investigation(worker, finding, options).run(test_case, history);
  if (shrunk) {
    const Finding& found = shrunk->finding;
    shrunk->test_case.note = fmt::format("{}, {}: {}", found.engine, found.op, found.message);
  }
  return shrunk;
}

std::vector<Case> sequence_showing(Worker& worker, const Case& test_case, const Finding& finding,
                                   const History& history, Seconds time_limit) {
  const Stopwatch stopwatch;
  const Deadline deadline(worker, [&] { return stopwatch.seconds() > time_limit.count(); });
  std::deque<Case> shortest;
  const auto shows_it = [&](const std::deque<Case>& cases) {
    worker.forget();
    for (std::size_t i = 0; i + 1 < cases.size(); ++i) {
      // After a fault, `check` would go on in another state.
      if (!worker(cases[i]).findings.empty()) return false;
    }
    const Verdict verdict = worker(test_case);
    const Finding* again = verdict.of_engine(finding.engine);
    if (again == nullptr || again->kind != finding.kind || again->op != finding.op) return false;
    shortest = cases;
    return true;
  };
  try {
    std::deque<Case> cases{test_case};
    for (std::int64_t wanted = 4; shortest.empty(); wanted *= 4) {
      const std::size_t before = cases.size();
      for (std::optional<Case> older;
           std::ssize(cases) <= wanted && (older = history(std::ssize(cases)));)
        cases.push_front(std::move(*older));
      if (cases.size() == before) return {};
      shows_it(cases);
    }
    const auto earlier_cases = [&] { return std::ssize(shortest) - 1; };
    drop_runs(earlier_cases, 1, [&](std::int64_t first, std::int64_t end) {
      cases = shortest;
      cases.erase(cases.begin() + first, cases.begin() + end);
      return shows_it(cases);
    });
  } catch (const Interrupted&) {
    // The shortest so far has shown it all the same.
  }
  return {shortest.begin(), shortest.end()};
}

Names files_beside(const std::string& case_file, bool has_nodes,
                   const std::vector<EngineSummary>& engines) {
  std::string stem = case_file;
  Names files;
  if (has_nodes) {
    // The script finds the model by its own name.
    for (const std::string_view extension : {".json", ".onnx"}) {
      if (stem.ends_with(extension)) stem.resize(stem.size() - extension.size());
    }
    files.push_back(stem + ".onnx");
  }
  for (const EngineSummary& engine : engines) {
    if (!engine.language.empty()) files.push_back(stem + "." + engine.language);
  }
  return files;
}

std::string save_finding(const std::string& path, const std::vector<Case>& cases,
                         const Finding& finding, const std::vector<EngineSummary>& engines) {
  save_cases(path, cases);
  const bool has_nodes = cases.back().has_nodes();
  const auto engine = std::ranges::find(engines, finding.engine, &EngineSummary::name);
  if (engine != engines.end() && !engine->language.empty() && !finding.snippet.empty())
    write_file(files_beside(path, has_nodes, {*engine}).back(), finding.snippet);
  if (!has_nodes) return "";
  std::string file = files_beside(path, true, {}).front();
  const OnnxModel model(*cases.back().model);
  write_file(file, model.serialised(model.parts()));
  return file;
}

}  // namespace lockstep::fuzz
