#pragma once

#include "fuzz/generate/aim.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {

/// Builds one program, valid by construction. Single ops on fresh inputs find little, so its steps
/// have a history: producers that dirty padding, shared operands, repeats, near twins, views,
/// reads, and allocations that follow a `dispose` of the same size.
class ProgramBuilder {
 public:
  ProgramBuilder(const Aim& aim, const rc::Random& random) : aim_(aim), draw_(random) {}

  Case build(Scale scale);

 private:
  // What keeps a case to about a millisecond.
  static constexpr std::int64_t usual_max_elements = 40'000;
  static constexpr std::int64_t usual_max_work = 80'000;

  struct Live {
    std::string name;
    TensorSpec spec;
  };
  /// A proposal that has been checked, with its result.
  struct Call {
    const Op* op;
    Proposal proposal;
    TensorSpec result;
  };

  void choose_settings(Scale scale);
  void limit_to(std::int64_t elements, std::int64_t work);
  ValueMode value_mode();
  const Op& pick_op();
  int room() const { return length_ - static_cast<int>(case_.steps.size()); }

  Proposal propose(const Op& op, const std::optional<TensorSpec>& existing);
  bool affordable(const Proposal& proposal, const TensorSpec& result) const;
  std::optional<Call> draw_call(const Op& op, const std::optional<TensorSpec>& existing);

  void add_call(const Op& op);
  void add_call(const Call& call, std::optional<Live> offered);
  /// Each is a whole program. It is false if the engines or the ops under test allow none.
  bool add_long_call();
  bool add_huge_call();
  void add_twin();
  void add_recycling();
  void add_invalid_call();

  std::string add_input(const TensorSpec& spec, ValueMode mode, const Domain& domain = {});
  std::string add_step(Step step, const TensorSpec& result);
  /// A new tensor that some kernel has written.
  std::string add_produced(const TensorSpec& spec, ValueMode mode, const Domain& domain = {});
  std::string add_operand(const Call& call, std::size_t index, const Live* offered);

  /// The step's result, if its operands are live, and it is valid and affordable.
  std::optional<TensorSpec> result_of(const Step& step) const;

  const Aim& aim_;
  Draw draw_;
  Case case_;
  std::vector<Live> live_;
  /// The calls of ops under test so far, which twins are made from.
  std::vector<std::pair<Step, std::int64_t>> calls_;
  int length_ = 1;
  ValueMode mode_ = ValueMode::integers;
  std::vector<Threshold> thresholds_;
  /// What every engine promises to hold, and what this case can afford.
  std::int64_t promised_elements_ = Shape::max_size;
  std::int64_t max_elements_ = 0;
  std::int64_t max_work_ = 0;
};

}  // namespace lockstep::fuzz
