#pragma once

#include <set>

#include "fuzz/judge/judge.h"
#include "fuzz/judge/prover.h"
#include "fuzz/judge/regions.h"

namespace lockstep::fuzz {

/// Judges the values of one case: each engine's against the reference, against known answers, and
/// against the other engines'.
class Results {
 public:
  /// Each argument must outlive this.
  Results(const Case& test_case, std::vector<Party>& parties, const Rules& rules, Tally& tally);

  /// Each step in its turn, for the parties that are still active.
  void judge(int number);
  void release(Id value);
  /// Skips the case if some engine promised none of its results, and notes the losses.
  void finish();

 private:
  struct Side {
    Party* party;
    Regions regions;
    /// Values that it made no promise on. An integer that is really a NaN does not read as one.
    std::set<Id> doubtful;
    /// Whether some result so far is one that it can be held to.
    bool has_promised = false;
    /// Of its result of the step that is being judged.
    Assessment latest;

    const Listed& seen(Id value) const { return party->trace.values[value]; }
    Candidate candidate(const HostTensor* result, const Step& step) const;
    void answer_for(int number, Id value, const Assessment& assessment);
  };

  std::vector<Side*> active();
  void judge_input(const Input& input);
  void judge_step(const Step& step, const std::vector<Side*>& sides);
  void judge_region(const Step& step, Side& side);
  void judge_answer(Id value);
  Listed rerun(const Step& step, Party& party, const Side& first) const;
  void note(const Step& step, Side& side, const Assessment& assessment);
  void prove(const Step& step, const std::vector<Side*>& sides);
  bool gave_no_numbers(const Step& step, const Party& party) const;
  /// Counts the step's op, paths and edges as reached.
  void cover(const Step& step, const Party& party) const;
  void leave_unproven(const Step& step, const Party& party) const;

  const Case& case_;
  const Rules& rules_;
  Tally& tally_;
  Prover prover_;
  std::vector<Side> sides_;
  int number_ = 0;
};

}  // namespace lockstep::fuzz
