#pragma once

// Each pass keeps every op's own roundings and special values, so a compiled graph is held to the
// bounds of its steps. Only the order of a sum's terms may change, which those bounds leave open.

#include "common/compile/plan.h"

namespace lockstep {

// Each gives how often it took effect.

std::int64_t fold_batch_norms(GraphPlan& plan);
std::int64_t change_layout(GraphPlan& plan, const Engine& engine);
std::int64_t merge_moves(GraphPlan& plan);
std::int64_t fuse_dequantise(GraphPlan& plan);
std::int64_t fold_constants(GraphPlan& plan, Engine& engine);
std::int64_t fuse_chains(GraphPlan& plan);
std::int64_t fuse_attention(GraphPlan& plan);
std::int64_t fuse_products(GraphPlan& plan);

/// The steps that a pass has written so far.
class Rewriter {
 public:
  using Id = GraphPlan::Id;
  /// Gets a step whose operands are new ids, and gives what takes its place, if anything.
  using Rule = std::function<std::optional<Id>(const GraphPlan::Step& step)>;

  explicit Rewriter(GraphPlan& plan) : plan_(plan) {}

  /// Writes the plan anew, step by step. Gives how many steps the rule has replaced.
  std::int64_t run(const Rule& rule);

  /// References last until the next step is added.
  const GraphPlan::Step& operator[](Id id) const { return plan_[id]; }
  Shape shape_of(Id id) const { return plan_[id].spec.shape; }
  Id add(GraphPlan::Step step);
  Id add(const Op& op, const GraphPlan::Ids& operands, std::any options);
  Id add(std::string_view op, const GraphPlan::Ids& operands, std::any options = NoOptions{}) {
    return add(builtin_ops().at(op), operands, std::move(options));
  }
  Id add(HostTensor constant);
  void set_origin(Id id, Graph::Id origin) { plan_.steps[id].origin = origin; }

  // These look through a move of their own kind, and add nothing if nothing would move.
  Id reshaped(Id x, const Shape& shape);
  Id transposed(Id x, Dims permutation);
  /// Nothing unless `x` is made by a transpose.
  std::optional<Dims> permutation_behind(Id x) const;

 private:
  GraphPlan& plan_;
  std::map<std::pair<Id, Dims>, Id> transposes_;
};

}  // namespace lockstep
