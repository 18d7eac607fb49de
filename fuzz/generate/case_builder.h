#pragma once

#include "fuzz/generate/schedule.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {

/// Builds one case, valid by construction. Single ops on fresh inputs find little, so its steps
/// have a history: producers that dirty padding, shared operands, repeats, near twins, views,
/// reads, and allocations that follow a `dispose` of the same size.
class CaseBuilder {
 public:
  /// `design` decides the graph, its shapes and all else that programs are built for.
  CaseBuilder(const GeneratorConfig& config, const rc::Random& design, const rc::Random& values)
      : config_(config), draw_(design), values_(values), case_{.graph = Graph(*config.ops)} {}

  Case build(const Slot& slot);

 private:
  // What keeps a case to about a millisecond.
  static constexpr std::int64_t usual_max_elements = 40'000;
  static constexpr std::int64_t usual_max_work = 80'000;

  /// A proposal that has been checked, with its result and its cost.
  struct Call {
    const Op* op;
    Proposal proposal;
    TensorSpec result;
    std::int64_t terms;
  };

  // In case_builder.cpp.

  /// An engine's example of some kernel paths, on fresh values, and under any settings that
  /// need no other programs.
  Case like(const Case& example);
  /// Without a scale, the case has only the user's settings.
  void choose_settings(std::optional<Scale> scale);
  void limit_to(std::int64_t elements, std::int64_t work);
  ValueMode value_mode();
  /// The more operands and attributes an op has, the more ways it has to go wrong.
  const Op& pick_op();
  int room() const { return length_ - static_cast<int>(graph_.steps().size()); }
  /// An earlier call again: as it was, with one attribute changed, or as a sibling op. That is what
  /// shows a cache whose key leaves something out.
  void add_twin();
  /// Releases a tensor, perhaps one with a live view, and allocates another of its size.
  void add_recycling();
  /// A call that is one small change away from a valid one.
  void add_invalid_call();

  // In calls.cpp: one call, and its operands.

  bool is_taken(const Op& op, const Proposal& call) const;
  /// For a step that only feeds or follows those under test.
  bool is_taken(const std::string& op, const std::vector<TensorSpec>& operands,
                const Dict& attributes = {}) const;
  /// Whether the call is valid and taken, once it has been moved toward that.
  bool adapts(const Op& op, Proposal& call);
  bool can_reshape(const TensorSpec& spec, const Shape& shape) const;
  Proposal propose(const Op& op, const std::optional<TensorSpec>& existing);
  bool affordable(const OperandSpecs& operands, const TensorSpec& result, std::int64_t terms) const;
  std::optional<Call> draw_call(const Op& op, const std::optional<TensorSpec>& existing);
  void add_call(const Op& op);
  void add_call(const Call& call, Id offered);
  /// Under a small limit, the heaviest of some calls, whose temporaries may outgrow the limit.
  void add_aimed_call(const Op& op);
  Id add_input(const TensorSpec& spec, ValueMode mode, const Domain& domain = {});
  Id add_step(Step step);
  Id add_reshape(Id x, const Shape& shape);
  /// A new tensor that some kernel has written.
  Id add_produced(const TensorSpec& spec, ValueMode mode, const Domain& domain = {});
  Id add_operand(const Call& call, std::size_t index, Id offered);
  bool is_live(Id value) const { return std::ranges::count(live_, value) > 0; }

  // In large_cases.cpp and networks.cpp. Each is false if the engines or the ops under test allow
  // no such case.

  /// A layer or two at the sizes that networks have.
  bool add_real_calls(Scale scale);
  /// A case past a driver's loop cap.
  bool add_long_call();
  /// A case past what a float can count.
  bool add_huge_call();
  /// One call with an operand of this shape. Its values are whole, so that its sums are proved.
  bool add_call_at_edge(const Shape& shape);
  bool add_real_call(std::int64_t elements, Id offered);
  /// A call of any op under test, with this as one of its operands.
  std::optional<Call> draw_call_on(const TensorSpec& spec);
  /// A case for the compiler: a few layers in a row, with weights, of the kinds that passes
  /// rewrite.
  bool add_network(Scale scale);
  const Op& pick_layer();
  /// Steps on `x` that a pass or a kernel takes as one, and that chance would never line up.
  void add_motif(Id x);
  void add_attention(Id queries);
  void add_quantised_matmul(Id x);
  void add_quantisation(Id x);
  void add_group_norm(Id x);
  bool are_targets(std::initializer_list<const char*> ops) const;

  const GeneratorConfig& config_;
  ShapeRng draw_;
  Rng values_;
  Case case_;
  Graph& graph_ = case_.graph;
  std::vector<Id> live_;
  /// The calls of ops under test so far, which twins are made from.
  std::vector<std::pair<Step, std::int64_t>> calls_;
  int length_ = 1;
  ValueMode mode_ = ValueMode::integers;
  std::vector<Threshold> thresholds_;
  /// The ops under test that the case's varied settings matter to.
  std::vector<std::string> affected_ops_;
  /// What every engine promises, so that no time goes on what would not be checked.
  Promises promised_;
  /// What this case can afford.
  std::int64_t max_elements_ = 0;
  std::int64_t max_work_ = 0;
};

}  // namespace lockstep::fuzz
