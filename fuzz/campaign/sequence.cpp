#include "fuzz/campaign/sequence.h"

#include <deque>

namespace lockstep::fuzz {
namespace {

class SequenceSearch {
 public:
  SequenceSearch(Worker& worker, const Case& last, const Finding& finding, Seconds time_limit)
      : worker_(worker), last_(last), finding_(finding) {
    worker_.set_deadline([this, time_limit] { return stopwatch_.seconds() > time_limit.count(); });
  }
  SequenceSearch(const SequenceSearch&) = delete;
  ~SequenceSearch() { worker_.set_deadline({}); }

  std::vector<Case> run(const History& history) {
    try {
      reach_back(history);
      thin_out();
    } catch (const Interrupted&) {
      // The shortest so far has shown it all the same.
    }
    if (!shortest_) return {};
    std::vector<Case> cases(shortest_->begin(), shortest_->end());
    cases.push_back(last_);
    return cases;
  }

 private:
  using Cases = std::deque<Case>;

  bool shows_it(const Cases& earlier) {
    worker_.forget();
    for (const Case& test_case : earlier) {
      // After a fault, `check` would go on in another state.
      if (!worker_(test_case).findings.empty()) return false;
    }
    const Verdict verdict = worker_(last_);
    const Finding* again = verdict.of_engine(finding_.engine);
    if (again == nullptr || again->kind != finding_.kind || again->op != finding_.op) return false;
    shortest_ = earlier;
    return true;
  }

  void reach_back(const History& history) {
    Cases earlier;
    for (std::int64_t wanted = 4; true; wanted *= 4) {
      const std::int64_t before = std::ssize(earlier);
      while (std::ssize(earlier) < wanted) {
        std::optional<Case> older = history(std::ssize(earlier) + 1);
        if (!older) break;
        earlier.push_front(std::move(*older));
      }
      if (std::ssize(earlier) == before || shows_it(earlier)) return;
    }
  }

  /// Drops ever shorter runs of cases, as in Zeller's delta debugging.
  void thin_out() {
    for (std::int64_t length = shortest_ ? std::ssize(*shortest_) / 2 : 0; length > 0;
         length /= 2) {
      for (std::int64_t first = 0; shortest_ && first < std::ssize(*shortest_);) {
        Cases fewer = *shortest_;
        fewer.erase(fewer.begin() + first,
                    fewer.begin() + std::min(first + length, std::ssize(fewer)));
        if (!shows_it(fewer)) first += length;
      }
    }
  }

  Worker& worker_;
  const Case& last_;
  const Finding& finding_;
  Stopwatch stopwatch_;
  std::optional<Cases> shortest_;
};

}  // namespace

std::vector<Case> sequence_showing(Worker& worker, const Case& test_case, const Finding& finding,
                                   const History& history, Seconds time_limit) {
  return SequenceSearch(worker, test_case, finding, time_limit).run(history);
}

}  // namespace lockstep::fuzz
