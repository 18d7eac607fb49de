#pragma once

#include <lockstep/options.h>

#include "fuzz/generate/draw.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

/// A valid call of an op, as yet without values.
struct Proposal {
  OperandSpecs operands;
  std::any options = NoOptions{};
  /// The terms in each element of the result. Long sums get values that add up exactly.
  std::int64_t terms = 1;
  /// For operands whose values have a range of their own, by position.
  std::map<std::size_t, Domain> domains;
};

using Recipe = std::function<Proposal(Draw&)>;
/// An op without an entry is taken to be elementwise, with no attributes.
using Recipes = std::map<std::string, Recipe, std::less<>>;

const Recipes& builtin_recipes();

/// Operands of one dtype that broadcast against each other.
Proposal propose_elementwise(Draw& draw, const Op& op);

void add_elementwise_recipes(Recipes& recipes);
void add_pooling_recipes(Recipes& recipes);
void add_reduction_recipes(Recipes& recipes);
void add_product_recipes(Recipes& recipes);
void add_movement_recipes(Recipes& recipes);

}  // namespace lockstep::fuzz
