#include "common/ops/axes.h"
#include "fuzz/generate/recipes.h"

namespace lockstep::fuzz {
namespace {

/// The cost of an op that goes over each line twice.
constexpr std::int64_t line_terms = 2;

Proposal reduction(Draw& draw) {
  const TensorSpec x = draw.subject();
  const ReduceOptions options{draw.axes(x.shape.rank()), draw.chance(0.4)};
  return {{x}, options, reduced_count(x.shape, resolve_axes(options.axes, x.shape.rank()))};
}

/// There is no extreme of nothing.
Proposal extreme(Draw& draw) {
  Proposal proposal = reduction(draw);
  while (proposal.terms == 0) proposal = reduction(draw);
  return proposal;
}

Proposal position(Draw& draw) {
  TensorSpec x = draw.subject(1);
  const ArgOptions options{draw.axis(x.shape.rank()), draw.chance(0.4)};
  const int axis = static_cast<int>(options.axis);
  if (x.shape[axis] == 0) x.shape = x.shape.with(axis, 1);
  return {{x}, options};
}

Proposal cumsum(Draw& draw) {
  const TensorSpec x = draw.subject(1);
  return {{x}, CumsumOptions{draw.axis(x.shape.rank()), draw.coin(), draw.coin()}, line_terms};
}

Proposal softmax(Draw& draw) {
  const TensorSpec x = draw.subject(1);
  return {{x}, SoftmaxOptions{draw.coin() ? -1 : draw.axis(x.shape.rank())}, line_terms};
}

double draw_epsilon(Draw& draw) { return draw.pick({1e-5, 1e-5, 1e-3, 0.0, 2.0}); }

void add_scale_and_offset(Draw& draw, OperandSpecs& operands) {
  const Shape shape = operands[0]->shape;
  for (int i = 0; i < 2; ++i) {
    operands.push_back(draw.coin() ? std::optional(TensorSpec{draw.within(shape)}) : std::nullopt);
  }
  while (!operands.back()) operands.pop_back();
}

Proposal batch_norm(Draw& draw) {
  const TensorSpec x = draw.subject();
  OperandSpecs operands{x, TensorSpec{draw.within(x.shape)}, TensorSpec{draw.within(x.shape)}};
  add_scale_and_offset(draw, operands);
  return {.operands = operands,
          .options = BatchNormOptions{draw_epsilon(draw)},
          .domains = {{2, {0, 4}}}};
}

Proposal layer_norm(Draw& draw) {
  OperandSpecs operands{draw.subject(1)};
  add_scale_and_offset(draw, operands);
  return {operands, LayerNormOptions{draw.axis(operands[0]->shape.rank()), draw_epsilon(draw)},
          line_terms};
}

}  // namespace

void add_reduction_recipes(Recipes& recipes) {
  for (const char* name : {"sum", "prod", "mean", "logsumexp", "any", "all"})
    recipes[name] = reduction;
  recipes["min"] = recipes["max"] = extreme;
  recipes["argmin"] = recipes["argmax"] = position;
  recipes["cumsum"] = cumsum;
  recipes["softmax"] = recipes["log_softmax"] = softmax;
  recipes["batch_norm"] = batch_norm;
  recipes["layer_norm"] = layer_norm;
}

}  // namespace lockstep::fuzz
