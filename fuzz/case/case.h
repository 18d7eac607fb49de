#pragma once

#include <algorithm>

#include <lockstep/graph.h>

#include "fuzz/case/model_form.h"

namespace lockstep::fuzz {

using Id = Graph::Id;
using Input = Graph::Input;
using Step = Graph::Step;
using Fill = Graph::Fill;
using Ramp = Graph::Ramp;
using Random = Graph::Random;
using Listed = Graph::Listed;

/// The setting that has a case run compiled too, and what the path of each pass starts with.
constexpr std::string_view compile_setting = "compile";
constexpr std::string_view pass_prefix = "pass.";

inline bool is_pass(std::string_view path) { return path.starts_with(pass_prefix); }

/// An answer from outside, checked on top of the reference.
struct KnownAnswer {
  Shape shape;
  std::optional<DType> dtype;
  std::vector<double> values;
  double rtol = 0;
  double atol = 0;
};

struct Expectations {
  /// By the value's name.
  ByName<KnownAnswer> answers;
  bool error = false;
  /// Changes from after the inputs exist to after the last step.
  std::optional<std::int64_t> tensors;
  std::optional<std::int64_t> bytes;
  /// For each engine, the kernel paths that it must take.
  ByName<std::vector<std::string>> paths;
};

struct Case {
  /// "input" for step 0, and "model" if there are nodes in the place of steps.
  std::string op_at(std::int64_t step) const;
  bool has_nodes() const { return model && model->file.empty(); }
  /// Whether it keeps only some values, and the others go unseen.
  bool hides_values() const { return !graph.outputs().empty(); }

  // Each of these expects only what still follows from the graph, and shares its weights.

  /// With edited copies of its parts. If it hides values, it still keeps its final results.
  Case with(std::vector<Input> inputs, std::vector<Step> steps) const;
  /// With every value kept, and so seen.
  Case exposed() const;
  /// To be run step by step; and to be run compiled, keeping only its outputs or final results.
  Case uncompiled() const;
  Case compiled() const;
  /// The first `count` steps.
  Case prefix(std::size_t count) const;
  /// The steps of `earlier`, under other names, and then these.
  Case after(const Case& earlier) const;
  /// One step, on the inputs that `input_for` gives for its operands.
  Case step_alone(const Step& step, const std::function<Input(Id)>& input_for) const;

  std::string name;
  std::string note;
  Dict settings;
  Graph graph;
  Expectations expect;
  /// Has each step timed and listed, and a wrong one not end the judging. No file holds this.
  bool is_network = false;
  /// What an engine that takes whole models runs. No edited copy has it.
  std::optional<ModelForm> model;
};

}  // namespace lockstep::fuzz
