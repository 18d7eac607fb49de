// The elementwise ops that have attributes. The others need no recipe.

#include "fuzz/generate/recipes.h"

namespace lockstep::fuzz {
namespace {

template <class Options>
Proposal with_alpha(Draw& draw) {
  return {{draw.subject()}, draw.chance(0.3) ? Options{} : Options{draw.number()}};
}

Proposal clip(Draw& draw) {
  const TensorSpec x = draw.subject();
  const auto bound = [&] {
    return draw.chance(0.75) ? std::optional(draw.number(x.dtype)) : std::nullopt;
  };
  ClipOptions options{bound(), bound()};
  if (options.min > options.max && draw.chance(0.9)) std::swap(options.min, options.max);
  return {{x}, options};
}

Proposal cast(Draw& draw) {
  return {{draw.subject()}, CastOptions{draw.pick({DType::float32, DType::int32, DType::boolean})}};
}

}  // namespace

void add_elementwise_recipes(Recipes& recipes) {
  recipes["elu"] = with_alpha<EluOptions>;
  recipes["leaky_relu"] = with_alpha<LeakyReluOptions>;
  recipes["clip"] = clip;
  recipes["cast"] = cast;
}

}  // namespace lockstep::fuzz
