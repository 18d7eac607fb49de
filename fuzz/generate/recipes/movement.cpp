#include "fuzz/generate/recipes.h"

namespace lockstep::fuzz {
namespace {

Proposal reshape(Draw& draw) {
  const TensorSpec x = draw.subject();
  Dims sizes = draw.reshaped(x.shape).dims();
  if (!sizes.empty() && x.shape.elements() > 0 && draw.chance(0.3)) {
    sizes[draw.between(0, std::ssize(sizes) - 1)] = -1;
  }
  return {{x}, ShapeOptions{sizes}};
}

Proposal transpose(Draw& draw) {
  const TensorSpec x = draw.subject();
  return {
      {x},
      draw.chance(0.2) ? TransposeOptions{} : TransposeOptions{draw.permutation(x.shape.rank())}};
}

}  // namespace

void add_movement_recipes(Recipes& recipes) {
  recipes["reshape"] = reshape;
  recipes["transpose"] = transpose;
}

}  // namespace lockstep::fuzz
