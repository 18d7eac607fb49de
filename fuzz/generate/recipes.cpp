#include "fuzz/generate/recipes.h"

#include "common/ops/axes.h"

namespace lockstep::fuzz {

Proposal propose_elementwise(Draw& draw, const Op& op) {
  const TensorSpec first = draw.subject();
  std::vector<Shape> shapes{first.shape};
  for (Shape all = first.shape; shapes.size() < op.parameters.size();) {
    shapes.push_back(draw.chance(0.3) ? all : draw.partner(all));
    all = broadcast(all, shapes.back());
  }
  draw.shuffle(shapes);
  Proposal proposal;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    proposal.operands.emplace_back(
        TensorSpec{shapes[i], op.parameters[i].dtype.value_or(first.dtype)});
  }
  return proposal;
}

const Recipes& builtin_recipes() {
  static const Recipes recipes = [] {
    Recipes all;
    add_elementwise_recipes(all);
    add_pooling_recipes(all);
    add_reduction_recipes(all);
    add_product_recipes(all);
    add_movement_recipes(all);
    return all;
  }();
  return recipes;
}

}  // namespace lockstep::fuzz
