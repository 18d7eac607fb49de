#pragma once

#include <unordered_map>
#include <variant>

#include <lockstep/create.h>
#include <lockstep/element_type.h>

namespace lockstep {

/// Inputs, and the steps that compute from them, in order. Build one here, or have a Recorder note
/// one down. Steps are numbered from 1; step 0 is the inputs.
class Graph {
 public:
  /// Values count from 0, in the order of adding.
  using Id = std::int32_t;
  /// In the place of an optional operand that is left out.
  static constexpr Id none = -1;

  // The sources of an input's values. docs/case-files.md gives each one's rule.

  struct Fill {
    double value = 0;
  };
  struct Ramp {
    double start = 1;
    double step = 1;

    LOCKSTEP_FIELDS(start, step)
  };
  struct Random {
    std::int64_t seed = 0;
    double low = -1;
    double high = 1;
    /// Draws only whole numbers other than zero, whose sums are exact and miss no term.
    bool whole = false;

    LOCKSTEP_FIELDS(seed, low, high, whole)
  };
  /// Shared, so that copying a graph copies no weights.
  using Listed = std::shared_ptr<const HostTensor>;

  struct Input {
    static Input holding(std::string name, HostTensor values);
    static Input constant(std::string name, HostTensor values);
    /// Throws InvalidArgument if it has no source.
    Listed values() const;
    /// Throws InvalidArgument if its source would give what its spec cannot hold.
    void validate() const;

    std::string name;
    TensorSpec spec;
    /// Without one, each run must be given a tensor.
    std::variant<std::monostate, Fill, Ramp, Random, Listed> source;
    /// The graph sets it.
    Id id = none;
    /// Whether its values are always its source's, so that `compile` may fold and pack them.
    bool is_constant = false;
    /// For a model's input of 64 bits: its values, if the source has only the nearest ones.
    std::shared_ptr<const std::vector<long double>> true_values;
  };

  /// The node of a model that a step was imported from.
  struct Source {
    std::string node;
    std::string op;
    /// The type that the model declares for the step's result.
    ElementType type = ElementType::float32;
    /// Whether the step gives a result of the node, and not a value within it.
    bool is_result = false;

    LOCKSTEP_FIELDS(node, op, type, is_result)
  };

  struct Step {
    bool is_read() const { return op == "read"; }
    bool is_dispose() const { return op == "dispose"; }
    bool computes() const { return !is_read() && !is_dispose(); }

    /// An op of the table; or `read` or `dispose`, which take one operand and have no result.
    std::string op;
    std::vector<Id> operands;
    Dict attributes;
    /// Of its result.
    std::string name;

    // The graph sets these. From its first invalid step on, there are no options.
    Id result = none;
    const Op* row = nullptr;
    std::any options;

    /// Only an imported step has one. Case files leave it out.
    std::optional<Source> source;
  };

  Graph() = default;
  /// For other ops than the built-in ones. The table must outlive the graph.
  explicit Graph(const OpTable& ops) : ops_(&ops) {}
  /// From parts whose ids only have to agree with each other, such as edited copies of a graph's.
  /// An output that they do not make is left out. Throws as `add_any_step`.
  Graph(std::vector<Input> inputs, std::vector<Step> steps, const std::vector<Id>& outputs = {},
        const OpTable& ops = builtin_ops());

  // Each of these throws InvalidArgument, and then adds nothing. A value without a name gets one.

  Id add_input(Input input);
  /// `graph.add_step({"matmul", {x, w}, {{"transpose_b", true}}, "logits"})`
  Id add_step(Step step);
  /// The same, but a call that breaks a rule of its op is kept, to see an engine refuse it.
  Id add_any_step(Step step);
  /// Once a graph has outputs, a run releases each other value after its last use.
  void add_output(Id value);
  /// Adds each result that no step computes from or disposes of.
  void add_final_outputs();

  const OpTable& ops() const { return *ops_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Id>& outputs() const { return outputs_; }
  /// What a run gives: the outputs, or without any, each step's result that is not disposed.
  std::vector<Id> results() const;
  /// The number of the first step that breaks a rule, or 0; and that rule.
  int invalid_step() const { return invalid_step_; }
  const std::string& broken_rule() const { return broken_rule_; }

  Id value_count() const { return static_cast<Id>(values_.size()); }
  /// Throws InvalidArgument, with a suggestion.
  Id id_of(const std::string& name) const;
  const std::string& name_of(Id value) const { return at(value).name; }
  /// The number of the step that makes it.
  int maker_of(Id value) const { return at(value).maker; }
  bool is_disposed(Id value) const { return at(value).disposed; }
  /// From the first invalid step on, a result is taken for a scalar.
  const TensorSpec& spec_of(Id value) const { return at(value).spec; }
  OperandSpecs specs_of(const std::vector<Id>& operands) const;

  /// Throws InvalidArgument unless there is an input of that name, which takes the tensor.
  void check_input(const std::string& name, const Tensor& tensor, const Engine& engine) const;
  /// `given`, and each other input from its source. Runs that are given these upload nothing. A
  /// scalar keeps its full precision, as a number beside a tensor does.
  NamedTensors upload(Place place, NamedTensors given = {}) const;
  /// The results, by name. Throws InvalidArgument unless each of `given` fits an input.
  NamedTensors run(Place place, const NamedTensors& given = {}) const;

 private:
  struct Known {
    std::string name;
    TensorSpec spec;
    int maker = 0;
    bool disposed = false;
    bool is_output = false;
  };

  const Known& at(Id value) const;
  const Known& live(Id value) const;
  Id add_value(std::string& name, const TensorSpec& spec, int maker);
  Id append(Step step, bool may_be_invalid);

  const OpTable* ops_ = &builtin_ops();
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  std::vector<Id> outputs_;
  std::vector<Known> values_;
  std::unordered_map<std::string, Id> ids_;
  int invalid_step_ = 0;
  std::string broken_rule_;
};

}  // namespace lockstep
