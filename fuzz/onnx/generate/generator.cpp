#include <rapidcheck/shrinkable/Create.h>

#include <set>

#include "common/base/text.h"
#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::drafting {
namespace {

const Recipes& recipes() {
  return table_of<Recipes, add_elementwise_recipes, add_movement_recipes, add_indexing_recipes,
                  add_layer_recipes, add_window_recipes, add_quantised_recipes,
                  add_sequence_recipes, add_idioms>();
}

/// What an optimiser may fuse with each kin, cancel against it, or move across it.
const std::vector<Kin>& neighbours_of(Kin kin) {
  using enum Kin;
  static const std::map<Kin, std::vector<Kin>> neighbours{
      {transpose,
       {transpose, product, product, reshape, cut, reduction, arithmetic, norm, cast, pool, other}},
      {reshape, {reshape, reshape, transpose, product, arithmetic, cut, reduction}},
      {cut, {cut, cut, convolution, pool, pool, reshape, transpose, cast}},
      {product, {arithmetic, arithmetic, activation, norm, transpose, reshape}},
      {convolution, {arithmetic, arithmetic, activation, activation, norm, pool, convolution, cut}},
      {pool, {activation, reshape, convolution, arithmetic, pool}},
      {arithmetic,
       {arithmetic, arithmetic, activation, product, convolution, norm, reduction, function}},
      {activation, {activation, activation, arithmetic, cast, pool}},
      {function, {function, arithmetic, reduction}},
      {norm, {activation, arithmetic, convolution, norm, function}},
      {reduction, {reduction, reshape, arithmetic, transpose}},
      {cast, {cast, cast, transpose, reshape, cut, product, pool, logic}},
      {logic, {logic, logic, cast}},
      {other, {transpose, reshape, cut, arithmetic, activation}}};
  return neighbours.at(kin);
}

class ModelBuilder {
 public:
  ModelBuilder(const ModelAim& aim, const rc::Random& random) : draft_(aim, random) {}

  /// Nothing if the op has no place in this draft's opset.
  std::optional<Case> around(const std::string& target) {
    std::vector<const Recipe*> own;
    for (const Recipe& recipe : recipes()) {
      if (std::ranges::count(recipe.ops, target) > 0 && is_in_opset(recipe)) own.push_back(&recipe);
    }
    if (own.empty() || !add_target(*draft_.pick(own), target)) return std::nullopt;
    for (int left = draft_.weighted({3, 6, 5, 3, 2, 1}), misses = 0; left > 0 && misses < 8;)
      add_next() ? --left : ++misses;
    return draft_.finish();
  }

  std::optional<Case> around_idiom() {
    const Recipe* idiom = choose([](const Recipe& recipe) { return recipe.ops.empty(); });
    if (idiom == nullptr || !add_target(*idiom, "")) return std::nullopt;
    if (draft_.chance(0.4)) add_next();
    return draft_.finish();
  }

 private:
  bool is_in_opset(const Recipe& recipe) const {
    return draft_.opset() >= recipe.opsets[0] && draft_.opset() <= recipe.opsets[1];
  }

  const Recipe* choose(const std::function<bool(const Recipe&)>& is_wanted) {
    std::vector<const Recipe*> choices;
    std::vector<double> weights;
    for (const Recipe& recipe : recipes()) {
      if (!is_in_opset(recipe) || !is_wanted(recipe)) continue;
      choices.push_back(&recipe);
      weights.push_back(recipe.weight);
    }
    return choices.empty() ? nullptr : choices[draft_.weighted(weights)];
  }

  Edge data_for(const Recipe& recipe) {
    using enum ElementType;
    constexpr std::array types{float32, float16, float64, int32, int64, int8, uint8, boolean};
    std::vector<double> weights{80, 4, 2, 4, 4, 2, 2, 2};
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (recipe.types.of(types[i]) > draft_.opset() || !draft_.may_use(types[i])) weights[i] = 0;
    }
    require(std::ranges::max(weights) > 0, "it takes no type");
    const ElementType type = types.at(draft_.weighted(weights));
    weights = {1, 3, 7, 6, 10, 2};
    for (int rank = 0; rank < std::ssize(weights); ++rank) {
      if (rank < recipe.ranks[0] || rank > recipe.ranks[1]) weights[rank] = 0;
    }
    Dims shape = draft_.shape(draft_.weighted(weights));
    if (recipe.takes_empty && !shape.empty() && draft_.chance(0.02))
      shape[draft_.between(0, std::ssize(shape) - 1)] = 0;
    const bool is_quantised = recipe.types.float32 == never && recipe.types.wide == never;
    return draft_.data(type, shape,
                       recipe.domain.value_or(
                           is_quantised ? Domain{-128, type == int8 ? 127.0 : 255.0} : Domain()));
  }

  bool add(const Recipe& recipe, const std::string& op, const Edge& x) {
    return draft_.attempt([&] {
      require(
          recipe.takes(x, draft_.opset()) && (!recipe.domain || draft_.lies_in(x, *recipe.domain)),
          "it does not fit");
      last_ = recipe.add(draft_, op, x);
      last_recipe_ = &recipe;
    });
  }

  bool add_any_of(const Recipe* recipe, const Edge& x) {
    return recipe != nullptr &&
           add(*recipe, recipe->ops.empty() ? "" : draft_.pick(recipe->ops), x);
  }

  /// Now and then after a node that an optimiser may join it to.
  bool add_target(const Recipe& recipe, const std::string& op) {
    for (int tries = 0; tries < 6; ++tries) {
      if (draft_.attempt([&] {
            last_ = data_for(recipe);
            if (draft_.chance(0.3)) {
              add_any_of(choose([&](const Recipe& before) {
                           return before.takes(last_, draft_.opset()) &&
                                  std::ranges::count(neighbours_of(before.kin), recipe.kin) > 0;
                         }),
                         Edge(last_));
            }
            require(add(recipe, op, Edge(last_)), "it does not fit");
          }))
        return true;
    }
    return false;
  }

  bool add_next() {
    const Edge x = draft_.chance(0.12) ? draft_.earlier() : last_;
    const int way = draft_.weighted({6, 1, 3});
    const Kin kin = draft_.pick(neighbours_of(last_recipe_->kin));
    return x && add_any_of(
                    choose([&](const Recipe& recipe) {
                      const std::array is_wanted{recipe.kin == kin, &recipe == last_recipe_, true};
                      return is_wanted.at(way) && recipe.takes(x, draft_.opset());
                    }),
                    x);
  }

  Draft draft_;
  Edge last_;
  const Recipe* last_recipe_ = nullptr;
};

/// Each node of a small model counts for more than its share, so ops are targets by their weights.
const std::string& choose_target(const Names& targets, Dice& dice) {
  static const auto weight_of = [] {
    ByName<double> weights;
    for (const Recipe& recipe : recipes()) {
      for (const std::string& op : recipe.ops)
        weights[op] += std::max(0.4, recipe.weight / static_cast<double>(recipe.ops.size()));
    }
    return weights;
  }();
  return targets[dice.weighted(
      collect<double>(targets, [](const auto& op) { return weight_of.at(op); }))];
}

}  // namespace

std::int64_t TypesSince::of(ElementType type) const {
  switch (type) {
    case ElementType::float32: return float32;
    case ElementType::float16:
    case ElementType::float64: return other_floats;
    case ElementType::int32:
    case ElementType::int64: return wide;
    case ElementType::int8:
    case ElementType::uint8: return narrow;
    case ElementType::boolean: return boolean;
    default: return never;
  }
}

bool Recipe::takes(const Edge& x, std::int64_t opset) const {
  const Shape shape = x.shape();
  return types.of(x.type) <= opset && shape.rank() >= ranks[0] && shape.rank() <= ranks[1] &&
         (takes_empty || shape.elements() > 0);
}

Names generated_ops() {
  std::set<std::string> ops;
  for (const Recipe& recipe : recipes()) ops.insert(recipe.ops.begin(), recipe.ops.end());
  return {ops.begin(), ops.end()};
}

rc::Gen<Case> models(const ModelAim& aim) {
  static const Names known = generated_ops();
  for (const std::string& op : aim.targets) {
    if (!std::ranges::binary_search(known, op))
      throw InvalidArgument(unknown_name("ONNX op", op, {known.begin(), known.end()}));
  }
  return [&aim](rc::Random random, int /*size*/) {
    Dice dice(random.split());
    // An idiom has many ops, so it is not for a campaign that aims at a few.
    const bool is_idiom = aim.targets.size() > 30 && dice.chance(0.2);
    std::string target;
    for (int tries = 0; tries < 2000; ++tries) {
      if (tries % 50 == 0) target = choose_target(aim.targets, dice);
      ModelBuilder builder(aim, random.split());
      if (auto made = is_idiom && tries < 50 ? builder.around_idiom() : builder.around(target))
        return rc::shrinkable::just(std::move(*made));
    }
    throw Unsupported("no model with " + target + " fits what the engines declare");
  };
}

}  // namespace lockstep::fuzz::drafting
