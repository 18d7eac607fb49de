#pragma once

#include <set>

#include "fuzz/case/case.h"
#include "fuzz/reference/rewriting.h"

namespace lockstep::fuzz {

/// What one engine's values may have been where they went unseen. A region is the steps behind a
/// value that was seen, back to the last values that were, and ranges are carried through it.
class Propagation {
 public:
  /// `seen` has each value by its id, or null. Each argument must outlive this.
  Propagation(const Graph& graph, const std::vector<Listed>& seen, const Promises& promises,
              const std::optional<Rewriting>& rewriting, const OpEntries& entries);

  bool sees(Id value) const { return value == Graph::none || seen_[value]; }
  /// Whether `ranges_of` has the value now.
  bool holds(Id value) const {
    return sees(value) || graph_.maker_of(value) == 0 || unseen_.contains(value);
  }
  /// Whether the step is a region of its own.
  bool sees_all_of(const Step& step) const;
  Region region_of(const Step& last) const;
  /// Whether the engine may have regrouped the step, so that not even whole numbers add exactly.
  bool is_regrouped(const Step& step) const;
  /// As `Rewriting::regrouping_error`, or 0 if the step is not regrouped.
  double regrouping_error(const Step& step, std::size_t operand) const;
  bool is_of_fused_kernel() const { return rewriting_ && rewriting_->kernel; }

  // The functions below are for each step in its turn.

  ErrorModel model_of(const Step& step) const;
  /// The step, on all that its operands may have been.
  Evaluation evaluation_of(const Step& step);
  /// Works out the ranges of a result that went unseen.
  void carry(const Step& step);
  /// Frees the ranges that no later step needs.
  void leave(const Step& step);
  std::shared_ptr<const Operand> ranges_of(Id value);

  /// The values on which the engine made no promise. An integer that is really a NaN does not read
  /// as one, so nothing that follows from such a value is promised either.
  std::set<Id> unpromised;
  /// The values that were seen to be their true results, and so had no further digits.
  std::set<Id> unrounded;

 private:
  std::shared_ptr<const Operand> allowed_by(const Evaluation& exact, const ErrorModel& model,
                                            Id value);
  /// With all that reading the element may do to it.
  Allowed once_read(Allowed x) const;

  const Graph& graph_;
  const std::vector<Listed>& seen_;
  const Promises& promises_;
  const std::optional<Rewriting>& rewriting_;
  const OpEntries& entries_;
  std::unordered_map<Id, std::shared_ptr<const Operand>> unseen_;
  /// By value: the result of the last step that takes it.
  std::vector<Id> last_use_;
  /// By a step's result: the most steps that could be regrouped in any region that has the step.
  std::unordered_map<Id, std::int64_t> group_sizes_;
};

}  // namespace lockstep::fuzz
