#pragma once

#include "common/base/text.h"
#include "fuzz/onnx/generate/model_builder.h"

namespace lockstep::fuzz::onnx_models {

/// Optimisers rewrite by such kinds.
enum class OpCategory : std::uint8_t {
  transpose,
  reshape,
  cut,
  product,
  convolution,
  pool,
  arithmetic,
  activation,
  function,
  norm,
  reduction,
  cast,
  logic,
  other
};

constexpr std::int64_t never = 1000;

/// The first opset in which an op takes each class of types.
struct TypesSince {
  std::int64_t of(ElementType type) const;

  std::int64_t float32 = 1;
  /// `float16` and `float64`.
  std::int64_t other_floats = 1;
  /// `int32` and `int64`; and `int8` and `uint8`.
  std::int64_t wide = never;
  std::int64_t narrow = never;
  std::int64_t boolean = never;
};

constexpr TypesSince floats;
constexpr TypesSince only_float32{1, never};
constexpr TypesSince numbers{1, 1, 1, 1};
constexpr TypesSince any_type{1, 1, 1, 1, 1};
constexpr TypesSince bytes{never, never, never, 1};
constexpr TypesSince bools{never, never, never, never, 1};

/// How to add a node, or a few that belong together, after a value.
struct Recipe {
  /// Gives the value to go on from.
  using Add = std::function<Var(ModelBuilder&, const std::string& op, const Var& x)>;

  bool takes(const Var& x, std::int64_t opset) const;

  Recipe& since(std::int64_t first, std::int64_t last = never) {
    opsets = {first, last};
    return *this;
  }
  Recipe& finite_in(Domain where) {
    domain = where;
    return *this;
  }
  void or_empty() { takes_empty = true; }

  /// It is told which of these to add. An idiom has none.
  Names ops;
  OpCategory category;
  Add add;
  TypesSince types;
  std::array<int, 2> ranks;
  /// Against others of its category.
  double weight;
  std::array<std::int64_t, 2> opsets{1, never};
  /// Where its results are finite, if not everywhere.
  std::optional<Domain> domain;
  bool takes_empty = false;
};

struct Recipes : std::vector<Recipe> {
  Recipe& add(Names ops, OpCategory category, Recipe::Add adder, TypesSince types,
              std::array<int, 2> ranks, double weight = 1) {
    return emplace_back(Recipe{std::move(ops), category, std::move(adder), types, ranks, weight});
  }
};

/// The full names of some of ONNX Runtime's own ops.
inline Names of_runtime(Names ops) {
  for (std::string& op : ops) op.insert(0, lowering::runtime_prefix);
  return ops;
}

void add_elementwise_recipes(Recipes& all);
void add_movement_recipes(Recipes& all);
void add_indexing_recipes(Recipes& all);
void add_layer_recipes(Recipes& all);
void add_window_recipes(Recipes& all);
void add_quantised_recipes(Recipes& all);
void add_runtime_recipes(Recipes& all);
void add_sequence_recipes(Recipes& all);
void add_idioms(Recipes& all);

// Each of these is also part of some other recipe.

Var add_activation(ModelBuilder& d, const Var& x);
Var add_reduction(ModelBuilder& d, const std::string& op, const Var& x, const Dims& axes,
                  bool keeps_axes);
Var add_matmul(ModelBuilder& d, const std::string& op, const Var& x);
Var add_pool(ModelBuilder& d, const std::string& op, const Var& x);

/// A convolution's filter, and all its attributes.
struct Filter {
  Filter(ModelBuilder& on, const Var& image);
  NodeBuilder& state(NodeBuilder& node) const;

  ModelBuilder& model;
  const Var& x;
  std::int64_t groups;
  Dims shape;
};

/// Of `depth` terms each, in a convolution or a matrix product.
inline void limit_work(std::int64_t results, std::int64_t depth) {
  require(results * depth <= 1 << 21, "it is too much work");
}

}  // namespace lockstep::fuzz::onnx_models
