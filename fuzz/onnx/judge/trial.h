#pragma once

#include "fuzz/onnx/judge/referee.h"

namespace lockstep::fuzz {

/// What came of one run of a model.
struct Hearing {
  struct Seen {
    std::string name;
    /// Without a finding, it is right.
    Assessment assessment;
  };

  const Seen* first_wrong() const;
  bool is_right() const { return !refusal && first_wrong() == nullptr; }

  std::optional<Refusal> refusal;
  /// In the order in which they are computed.
  std::vector<Seen> seen;
  /// What the engine gave, where that is a tensor at all.
  ByName<Listed> values;
};

/// One model on one engine that takes it whole. Each argument must outlive it.
class Trial {
 public:
  Trial(const Case& given, const Specimen& model, Runner& on, const Observer& observer);

  /// Holds the outputs against ranges that are carried all the way from the inputs. A model that
  /// may be undefined is not run, but refused as unsupported.
  Hearing as_a_whole(bool optimises = true) const;
  /// Holds each output and each `exposed` value against ranges that are carried from the last such
  /// values, as the engine had them.
  Hearing by_regions(const Names& exposed, bool optimises = true) const;
  /// Judges nothing.
  Hearing only_run(const Names& exposed, bool optimises = true) const;

  /// Nothing for a refusal that the engine has a right to.
  std::optional<Finding> finding_in(const Hearing& hearing) const;
  /// Fills in who is to blame. `culprits` are places among the nodes, in order.
  Finding blamed(Finding finding, const std::vector<std::size_t>& culprits) const;

  const Case& test_case;
  const Specimen& specimen;
  Runner& runner;
  ModelEngine& engine;

 private:
  Hearing run(ModelCall call, bool optimises) const;
  /// Under the first reading by which the engine is right, if there is one.
  void judge(Hearing& hearing, std::vector<Hearing::Seen> by_first_reading, bool by_regions) const;
  std::vector<Hearing::Seen> judged(const Hearing& hearing, const Transcript& model,
                                    bool by_regions) const;

  const Observer& observer_;
  Terms terms_;
};

/// For a model that is small enough to be judged as a whole.
void judge_small_model(const Trial& trial, Verdict& verdict, EngineTally& tally);
/// For one that is not. It lists each node as a layer.
void judge_network(const Trial& trial, Verdict& verdict, EngineTally& tally);

/// Counts a value that was right.
void note_passed(const Trial& trial, const Hearing::Seen& seen, Verdict& verdict,
                 EngineTally& tally);

/// Lists the node that gives a value as unproven.
void leave_unproven(const Trial& trial, const Hearing& hearing, const std::string& value,
                    Verdict& verdict);

/// What sets a case with nodes apart from the plainest use of its ops: `Conv.auto_pad=SAME_LOWER`,
/// `MatMul.1=vector`. In a shrunk case each is needed, so they tell the causes of findings apart.
Names traits_of(const Case& test_case, const Specimen& specimen);

}  // namespace lockstep::fuzz
