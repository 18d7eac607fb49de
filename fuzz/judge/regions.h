#pragma once

#include "fuzz/judge/runner.h"
#include "fuzz/judge/values.h"

namespace lockstep::fuzz {

/// What one engine's values may have been where they went unseen. A region is the steps behind a
/// value that was seen, back to the last ones that were, and these ranges are carried through it.
class Regions {
 public:
  Regions(const Graph& graph, const Trace& trace)
      : graph_(graph), trace_(trace), storage_(trace.promises.storage()) {}

  bool sees(Id value) const { return value == Graph::none || trace_.values[value]; }
  /// Whether the step is a region of its own.
  bool sees_all_of(const Step& step) const;
  /// The numbers of the steps in the region that ends with `last`, in order.
  std::vector<std::int64_t> region_of(const Step& last) const;

  Operands operands_of(const Step& step) const;
  /// Notes what a step allows for an unseen value. False if the engine left an element unpromised.
  bool carry(Id value, const Evaluation& exact, const Obligation& obligation);
  void forget(Id value) { unseen_.erase(value); }

 private:
  /// With all that holding it may do, and with all that reading it may.
  Allowed once_held(Allowed x, DType dtype, FloatFormat format) const;
  Allowed once_read(Allowed x) const;

  const Graph& graph_;
  const Trace& trace_;
  FloatFormat storage_;
  std::unordered_map<Id, std::shared_ptr<const Operand>> unseen_;
};

}  // namespace lockstep::fuzz
