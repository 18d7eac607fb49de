#include <set>

#include "common/base/text.h"
#include "fuzz/generate/generator.h"
#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

const Recipes& recipes() {
  return table_of<Recipes, add_elementwise_recipes, add_movement_recipes, add_indexing_recipes,
                  add_layer_recipes, add_window_recipes, add_quantised_recipes, add_runtime_recipes,
                  add_sequence_recipes, add_idioms>();
}

/// What an optimiser may fuse with each category, cancel against it, or move across it.
const std::vector<OpCategory>& neighbours_of(OpCategory category) {
  using enum OpCategory;
  static const std::map<OpCategory, std::vector<OpCategory>> neighbours{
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
  return neighbours.at(category);
}

class ModelGenerator {
 public:
  ModelGenerator(const ModelConfig& config, const rc::Random& random) : model_(config, random) {}

  /// Nothing if the op has no place in this model's opset.
  std::optional<Case> around(const std::string& target) {
    std::vector<const Recipe*> own;
    for (const Recipe& recipe : recipes()) {
      if (std::ranges::count(recipe.ops, target) > 0 && is_in_opset(recipe)) own.push_back(&recipe);
    }
    if (own.empty() || !add_target(*model_.pick(own), target)) return std::nullopt;
    // Odd values soon turn into NaN, which would test no later node.
    const int followers =
        model_.has_odd_values() ? model_.weighted({3, 1}) : model_.weighted({3, 6, 5, 3, 2, 1});
    for (int left = followers, misses = 0; left > 0 && misses < 8;) add_next() ? --left : ++misses;
    return model_.finish();
  }

  std::optional<Case> around_idiom() {
    const Recipe* idiom = choose([](const Recipe& recipe) { return recipe.ops.empty(); });
    if (idiom == nullptr || !add_target(*idiom, "")) return std::nullopt;
    if (model_.chance(0.4)) add_next();
    return model_.finish();
  }

 private:
  bool is_in_opset(const Recipe& recipe) const {
    return model_.opset() >= recipe.opsets[0] && model_.opset() <= recipe.opsets[1];
  }

  const Recipe* choose(const std::function<bool(const Recipe&)>& is_wanted) {
    std::vector<const Recipe*> choices;
    std::vector<double> weights;
    for (const Recipe& recipe : recipes()) {
      if (!is_in_opset(recipe) || !is_wanted(recipe)) continue;
      choices.push_back(&recipe);
      weights.push_back(recipe.weight);
    }
    return choices.empty() ? nullptr : choices[model_.weighted(weights)];
  }

  Var data_for(const Recipe& recipe) {
    using enum ElementType;
    constexpr std::array types{float32, float16, float64, int32, int64, int8, uint8, boolean};
    std::vector<double> weights{80, 4, 2, 4, 4, 2, 2, 2};
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (recipe.types.of(types[i]) > model_.opset() || !model_.may_use(types[i])) weights[i] = 0;
    }
    require(std::ranges::max(weights) > 0, "it takes no type");
    const ElementType type = types.at(model_.weighted(weights));
    weights = {1, 3, 7, 6, 10, 2};
    for (int rank = 0; rank < std::ssize(weights); ++rank) {
      if (rank < recipe.ranks[0] || rank > recipe.ranks[1]) weights[rank] = 0;
    }
    Dims shape = model_.shape(model_.weighted(weights));
    if (recipe.takes_empty && !shape.empty() && model_.chance(0.02))
      shape[model_.between(0, std::ssize(shape) - 1)] = 0;
    const bool is_quantised = recipe.types.float32 == never && recipe.types.wide == never;
    const Domain domain = recipe.domain.value_or(
        is_quantised ? Domain{-128, type == int8 ? 127.0 : 255.0} : Domain());
    return model_.subject(type, shape, domain);
  }

  bool add(const Recipe& recipe, const std::string& op, const Var& x) {
    return model_.attempt([&] {
      const bool is_in_domain = !recipe.domain || (model_.has_odd_values() && x.is_float()) ||
                                model_.lies_in(x, *recipe.domain);
      require(recipe.takes(x, model_.opset()) && is_in_domain, "it does not fit");
      last_ = recipe.add(model_, op, x);
      last_recipe_ = &recipe;
    });
  }

  bool add_any_of(const Recipe* recipe, const Var& x) {
    return recipe != nullptr &&
           add(*recipe, recipe->ops.empty() ? "" : model_.pick(recipe->ops), x);
  }

  /// Now and then after a node that an optimiser may join it to.
  bool add_target(const Recipe& recipe, const std::string& op) {
    for (int tries = 0; tries < 6; ++tries) {
      if (model_.attempt([&] {
            last_ = data_for(recipe);
            if (model_.chance(0.3)) {
              add_any_of(choose([&](const Recipe& before) {
                           return before.takes(last_, model_.opset()) &&
                                  std::ranges::count(neighbours_of(before.category),
                                                     recipe.category) > 0;
                         }),
                         Var(last_));
            }
            require(add(recipe, op, Var(last_)), "it does not fit");
          }))
        return true;
    }
    return false;
  }

  bool add_next() {
    const Var x = model_.chance(0.12) ? model_.earlier() : last_;
    const int way = model_.weighted({6, 1, 3});
    const OpCategory category = model_.pick(neighbours_of(last_recipe_->category));
    return x && add_any_of(choose([&](const Recipe& recipe) {
                             const std::array is_wanted{recipe.category == category,
                                                        &recipe == last_recipe_, true};
                             return is_wanted.at(way) && recipe.takes(x, model_.opset());
                           }),
                           x);
  }

  ModelBuilder model_;
  Var last_;
  const Recipe* last_recipe_ = nullptr;
};

/// Each node of a small model counts for more than its share, so ops are targets by their weights.
const std::string& choose_target(const Names& targets, Rng& rng) {
  static const auto weight_of = [] {
    ByName<double> weights;
    for (const Recipe& recipe : recipes()) {
      for (const std::string& op : recipe.ops)
        weights[op] += std::max(0.4, recipe.weight / static_cast<double>(recipe.ops.size()));
    }
    return weights;
  }();
  return targets[rng.weighted(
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

bool Recipe::takes(const Var& x, std::int64_t opset) const {
  const Shape shape = x.shape();
  return types.of(x.type) <= opset && shape.rank() >= ranks[0] && shape.rank() <= ranks[1] &&
         (takes_empty || shape.elements() > 0);
}

Names generated_ops() {
  std::set<std::string> ops;
  for (const Recipe& recipe : recipes()) ops.insert(recipe.ops.begin(), recipe.ops.end());
  return {ops.begin(), ops.end()};
}

Case generate_model(const ModelConfig& config, std::int64_t seed, std::int64_t index) {
  return draw_case(seed, index, [&](rc::Random random) {
    Rng rng(random.split());
    // An idiom has many ops, so it is not for a campaign that aims at a few.
    const bool is_idiom = config.targets.size() > 30 && rng.chance(0.2);
    std::string target;
    for (int tries = 0; tries < 2000; ++tries) {
      if (tries % 50 == 0) target = choose_target(config.targets, rng);
      ModelGenerator builder(config, random.split());
      if (auto made = is_idiom && tries < 50 ? builder.around_idiom() : builder.around(target))
        return std::move(*made);
    }
    throw Unsupported("no model with " + target + " fits what the engines declare");
  });
}

}  // namespace lockstep::fuzz::onnx_models
