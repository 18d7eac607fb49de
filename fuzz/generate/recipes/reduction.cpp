#include "common/ops/axes.h"
#include "fuzz/generate/recipes.h"

namespace lockstep::fuzz {
namespace {

Proposal reduction(Draw& draw) {
  const TensorSpec x = draw.subject();
  const ReduceOptions options{draw.axes(x.shape.rank()), draw.chance(0.4)};
  const Shape result = reduced(x.shape, resolve_axes(options.axes, x.shape.rank()), false);
  return {{x}, options, x.shape.elements() / std::max<std::int64_t>(result.elements(), 1)};
}

}  // namespace

void add_reduction_recipes(Recipes& recipes) { recipes["sum"] = reduction; }

}  // namespace lockstep::fuzz
