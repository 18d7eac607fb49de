#pragma once

#include "fuzz/generate/config.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {

/// Builds one case, valid by construction. Single ops on fresh inputs find little, so its steps
/// have a history: producers that dirty padding, shared operands, repeats, near twins, views,
/// reads, and allocations that follow a `dispose` of the same size.
class CaseBuilder {
 public:
  CaseBuilder(const GeneratorConfig& config, const rc::Random& random)
      : config_(config), draw_(random), case_{.graph = Graph(*config.ops)} {}

  Case build(Scale scale);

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

  void choose_settings(Scale scale);
  void limit_to(std::int64_t elements, std::int64_t work);
  ValueMode value_mode();
  const Op& pick_op();
  const Op& pick_layer();
  int room() const { return length_ - static_cast<int>(graph_.steps().size()); }

  bool is_taken(const Op& op, const Proposal& call) const;
  /// Whether the call is valid and taken, once it has been moved toward that.
  bool adapts(const Op& op, Proposal& call);
  /// For a step that only feeds or follows those under test.
  bool is_taken(const std::string& op, const std::vector<TensorSpec>& operands,
                const Dict& attributes = {}) const;
  bool can_reshape(const TensorSpec& spec, const Shape& shape) const {
    return is_taken("reshape", {spec}, {{"shape", Value::list_of(shape)}});
  }
  Proposal propose(const Op& op, const std::optional<TensorSpec>& existing);
  bool affordable(const OperandSpecs& operands, const TensorSpec& result, std::int64_t terms) const;
  std::optional<Call> draw_call(const Op& op, const std::optional<TensorSpec>& existing);

  void add_call(const Op& op);
  void add_call(const Call& call, Id offered);
  /// Each is a whole case. It is false if the engines or the ops under test allow none.
  bool add_real_calls();
  bool add_long_call();
  bool add_huge_call();
  bool add_network(Scale scale);
  bool add_real_call(std::int64_t elements, Id offered);
  void add_twin();
  void add_recycling();
  void add_invalid_call();

  Id add_input(const TensorSpec& spec, ValueMode mode, const Domain& domain = {});
  Id add_step(Step step) { return live_.emplace_back(graph_.add_step(std::move(step))); }
  Id add_reshape(Id x, const Shape& shape);
  /// A new tensor that some kernel has written.
  Id add_produced(const TensorSpec& spec, ValueMode mode, const Domain& domain = {});
  Id add_operand(const Call& call, std::size_t index, Id offered);

  bool is_live(Id value) const { return std::ranges::count(live_, value) > 0; }

  const GeneratorConfig& config_;
  ShapeRng draw_;
  Case case_;
  Graph& graph_ = case_.graph;
  std::vector<Id> live_;
  /// The calls of ops under test so far, which twins are made from.
  std::vector<std::pair<Step, std::int64_t>> calls_;
  int length_ = 1;
  ValueMode mode_ = ValueMode::integers;
  std::vector<Threshold> thresholds_;
  /// What every engine promises, so that no time goes on what would not be judged.
  Promises promised_;
  /// What this case can afford.
  std::int64_t max_elements_ = 0;
  std::int64_t max_work_ = 0;
};

}  // namespace lockstep::fuzz
