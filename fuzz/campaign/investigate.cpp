#include "common/base/files.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Each smaller case that still hangs costs a whole timeout.
constexpr double patience_with_a_hang = 0.05;
constexpr std::int64_t earlier_cases_to_try = 40;
constexpr double seconds_to_confirm = 10;

class Investigation {
 public:
  Investigation(Worker& worker, const Finding& finding, const ShrinkOptions& options)
      : worker_(worker), finding_(finding), options_(options) {
    worker_.set_patience(finding.kind == Fault::timeout ? patience_with_a_hang : 1);
    worker_.set_deadline([this] { return seconds_left() + grace_ < 0; });
  }
  Investigation(const Investigation&) = delete;
  ~Investigation() {
    worker_.set_patience(1);
    worker_.set_deadline({});
  }

  std::optional<Shrunk> run(const Case& test_case, const History& history) {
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
      const std::optional<Case> earlier = earlier_case(history, back);
      if (!earlier || earlier->model) break;
      if (!earlier->expect.error) alone = shrunk_by(true, suspect.after(*earlier));
    }
    if (alone || !interrupted_) return alone;
    return Shrunk{test_case, finding_, {}, true};
  }

 private:
  double seconds_left() const { return options_.time_limit.count() - stopwatch_.seconds(); }

  std::optional<Case> earlier_case(const History& history, std::int64_t back) {
    try {
      return history(back);
    } catch (const Interrupted&) {
      interrupted_ = true;
      return std::nullopt;
    }
  }

  Check check(bool afresh) {
    return [this, afresh](const Case& test_case) {
      try {
        if (afresh) worker_.forget();
        if (!interrupted_) return worker_(test_case);
      } catch (const Interrupted&) {
        interrupted_ = true;
      }
      return Verdict{Verdict::Status::skipped, "interrupted"};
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

FindingFiles::FindingFiles(const std::string& case_file, bool has_nodes)
    : data(case_file + ".data"), stem_(case_file) {
  if (!has_nodes) return;
  // The script finds the model by its own name.
  for (const std::string_view extension : {".json", ".onnx"}) {
    if (stem_.ends_with(extension)) stem_.resize(stem_.size() - extension.size());
  }
  model = stem_ + ".onnx";
}

std::vector<std::string> FindingFiles::files(const std::vector<EngineSummary>& engines) const {
  std::vector<std::string> all;
  if (!model.empty()) all.push_back(model);
  for (const EngineSummary& engine : engines) {
    if (!engine.language.empty()) all.push_back(script_for(engine));
  }
  return all;
}

std::string save_finding(const std::string& path, const std::vector<Case>& cases,
                         const Finding& finding, const std::vector<EngineSummary>& engines) {
  save_cases(path, cases);
  const FindingFiles beside(path, cases.back().has_nodes());
  if (!beside.model.empty()) {
    const OnnxModel model(*cases.back().model);
    write_file(beside.model, model.serialised(model.parts()));
  }
  const auto engine = std::ranges::find(engines, finding.engine, &EngineSummary::name);
  if (engine != engines.end() && !engine->language.empty() && !finding.snippet.empty())
    write_file(beside.script_for(*engine), finding.snippet);
  return beside.model;
}

}  // namespace lockstep::fuzz
