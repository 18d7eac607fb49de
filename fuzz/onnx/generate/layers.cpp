// Matrix products, reductions and norms.

#include <numeric>

#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

Var gemm(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool comes_first = d.chance(0.7);
  const std::array transposes{d.chance(0.3), d.coin()};
  const std::int64_t free = d.channels();
  // The place of the inner axis in x, and in the other operand.
  const int own = comes_first == transposes[comes_first ? 0 : 1] ? 0 : 1;
  const int others = comes_first == transposes[comes_first ? 1 : 0] ? 1 : 0;
  const Var other = d.partner(x.type, Shape{free, free}.with(others, x.size(own)));
  const Dims result = comes_first ? Dims{x.size(1 - own), free} : Dims{free, x.size(1 - own)};
  limit_work(Shape(result).elements(), x.size(own));
  NodeBuilder node = d.node(op, comes_first ? Vars{x, other} : Vars{other, x});
  if (d.opset() < 11 || d.chance(0.6))
    node.input(2, d.partner(x.type, d.coin() ? Dims{result[1]} : d.shape_within(result)));
  if (d.coin()) node.maybe("alpha", {1, 0.5, 2, -1, 0}).maybe("beta", {1, 0.5, 2, -1, 0});
  return node.stating("transA", transposes[0] ? 1 : 0, 0)
      .stating("transB", transposes[1] ? 1 : 0, 0)
      .add();
}

Var einsum(ModelBuilder& d, const std::string& op, const Var& x) {
  std::map<char, std::int64_t> sizes;
  std::string first;
  for (const std::int64_t size : x.dims()) {
    const bool is_diagonal = !first.empty() && sizes[first.back()] == size && d.chance(0.15);
    first += is_diagonal     ? first.back()
             : d.chance(0.5) ? static_cast<char>('i' + first.size())
                             : static_cast<char>('h' - first.size());
    sizes[first.back()] = size;
  }
  Names terms{first};
  Vars operands{x};
  for (int left = d.weighted({2, 6, 1}); left > 0; --left) {
    std::vector<char> letters;
    for (const auto& [letter, size] : sizes) {
      if (d.coin()) letters.push_back(letter);
    }
    if (letters.empty() || d.chance(0.7))
      sizes[letters.emplace_back(static_cast<char>('x' + left))] = d.between(1, 4);
    d.shuffle(letters);
    terms.emplace_back(letters.begin(), letters.end());
    operands.push_back(d.partner(
        x.type, collect<std::int64_t>(letters, [&](char letter) { return sizes[letter]; })));
  }
  std::vector<char> kept;
  for (const auto& [letter, size] : sizes) {
    if (d.chance(0.7)) kept.push_back(letter);
  }
  d.shuffle(kept);
  const bool is_implicit = d.chance(0.2);
  if (!is_implicit) terms.emplace_back(kept.begin(), kept.end());
  // An axis that comes first wherever it is may be an ellipsis.
  const auto leads = [&](const std::string& term) {
    return term.starts_with(first[0]) && std::ranges::count(term, first[0]) == 1;
  };
  if (d.coin() && std::ranges::all_of(terms, leads)) {
    for (std::string& term : terms) term.replace(0, 1, "...");
  }
  const std::string inputs = join(std::span(terms).first(operands.size()), ",");
  return d.node(op, operands)
      .with("equation", is_implicit ? inputs : inputs + "->" + terms.back())
      .add();
}

std::int64_t axes_become_input_in(const std::string& op) { return op == "ReduceSum" ? 13 : 18; }

Var reduced_any_way(ModelBuilder& d, const std::string& op, const Var& x) {
  if (x.rank() > 0 && d.chance(0.8)) {
    const Dims axes = d.axes(x.rank());
    return add_reduction(d, op, x, axes, d.coin());
  }
  NodeBuilder node = d.node(op, {x});
  if (d.opset() >= axes_become_input_in(op) && d.coin()) node.input(1, d.list({}));
  return node.flag("noop_with_empty_axes", axes_become_input_in(op))
      .maybe("keepdims", {0, 0, 1})
      .add();
}

Var place_of_extreme(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.node(op, {x})
      .stating("axis", d.axis(x.rank()), 0)
      .maybe("keepdims", {0, 0, 1})
      .flag("select_last_index", 12)
      .add();
}

Var scanned(ModelBuilder& d, const std::string& op, const Var& x) {
  const auto axis = static_cast<double>(d.axis(x.rank()));
  return d.node(op, {x, d.scalar(d.pick({ElementType::int32, ElementType::int64}), axis)})
      .flag("exclusive")
      .flag("reverse")
      .add();
}

Var softened(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_masked = d.may_use("Add") && d.chance(0.2);
  const Var scores = is_masked ? d.apply("Add", {x, d.mask(x.type, {x.size(-1)})}) : x;
  const std::int64_t axis = is_masked ? x.rank() - 1 : d.axis(x.rank());
  return d.node(op, {scores}).stating("axis", axis, d.opset() < 13 ? 1 : -1).add();
}

NodeBuilder& with_epsilon(NodeBuilder&& node) { return node.maybe("epsilon", {1e-5, 1e-3, 0.5}); }

Var batch_normalised(ModelBuilder& d, const std::string& op, const Var& x) {
  const Dims each{x.size(1)};
  return with_epsilon(d.node(op, {x, d.weights(x.type, each), d.weights(x.type, each),
                                  d.weights(x.type, each), d.weights(x.type, each, {0.25, 4})}))
      .maybe("momentum", {0.5})
      .add();
}

Var normalised_by_channels(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node =
      d.node(op, {x, d.weights(x.type, {x.size(1)}), d.weights(x.type, {x.size(1)})});
  if (op == "GroupNormalization")
    node.with("num_groups", std::gcd(x.size(1), d.pick<std::int64_t>({1, 2, 4, x.size(1)})));
  return with_epsilon(std::move(node)).add();
}

Var normalised_by_layer(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.coin() ? -1 : d.axis(x.rank());
  Dims shape = x.dims();
  shape.erase(shape.begin(), shape.begin() + x.resolved(axis));
  const auto factor = [&] {
    return d.weights(x.type, d.chance(0.8) ? shape : d.shape_within(x.dims()));
  };
  NodeBuilder node = d.node(op, {x, factor()});
  const bool centres = op == "LayerNormalization";
  if (centres && d.chance(0.7)) node.input(2, factor());
  return with_epsilon(std::move(node))
      .stating("axis", axis, -1)
      .add_with(centres ? d.pick({1, 1, 1, 2, 3}) : 1)[0];
}

Var normalised_by_length(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.node(op, {x}).stating("axis", d.axis(x.rank()), -1).maybe("p", {1, 2}).add();
}

Var standardised(ModelBuilder& d, const std::string& op, const Var& x) {
  return x.rank() == 4 && d.coin() ? d.apply(op, {x})
                                   : d.node(op, {x}).with("axes", d.axes(x.rank())).add();
}

Var normalised_locally(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.node(op, {x})
      .with("size", d.pick({1, 3, 3, 5, 2, 4}))
      .maybe("alpha", {0.5, 1})
      .maybe("beta", {0.5, 0.75, 1})
      .maybe("bias", {1, 2, 0.5})
      .add();
}

}  // namespace

Var add_matmul(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool comes_first = d.chance(0.7);
  const std::int64_t depth = x.size(comes_first || x.rank() == 1 ? -1 : -2);
  const std::int64_t free = d.channels();
  Dims shape{depth};
  if (d.chance(0.85)) {
    Dims batch = x.dims();
    batch.resize(std::max(x.rank() - 2, 0));
    shape = d.coin() ? Dims() : d.shape_around(batch);
    shape.insert(shape.end(), {comes_first ? depth : free, comes_first ? free : depth});
  }
  limit_work(x.shape().elements(), free);
  Var other = d.partner(x.type, shape);
  if (shape.size() > 1 && d.chance(0.15)) {
    const Dims order = d.permutation(static_cast<int>(shape.size()));
    Dims before = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) before[order[axis]] = shape[axis];
    other = d.transposed(d.data(x.type, before), order);
  }
  return d.apply(op, comes_first ? Vars{x, other} : Vars{other, x});
}

Var add_reduction(ModelBuilder& d, const std::string& op, const Var& x, const Dims& axes,
                  bool keeps_axes) {
  return d.node(op, {x})
      .list("axes", 1, axes_become_input_in(op), axes)
      .stating("keepdims", keeps_axes ? 1 : 0, 1)
      .add();
}

void add_layer_recipes(Recipes& all) {
  using enum OpCategory;
  all.add({"MatMul"}, product, add_matmul, floats, {1, 5}, 6);
  all.add({"Gemm"}, product, gemm, floats, {2, 2}, 6);
  all.add({"Einsum"}, product, einsum, floats, {1, 4}, 1.5).since(12);
  all.add({"ReduceSum", "ReduceL1", "ReduceSumSquare"}, reduction, reduced_any_way, {1, 1, 1},
          {0, 5}, 2.5)
      .or_empty();
  all.add({"ReduceProd"}, reduction, reduced_any_way, {1, 1, 1}, {0, 3}, 0.5)
      .finite_in({-2, 2})
      .or_empty();
  all.add({"ReduceMax", "ReduceMin"}, reduction, reduced_any_way, {1, 1, 1, 12, 20}, {0, 5}, 2);
  all.add({"ReduceMean", "ReduceL2", "ReduceLogSumExp"}, reduction, reduced_any_way, floats, {0, 5},
          2.5);
  all.add({"ReduceLogSum"}, reduction, reduced_any_way, floats, {0, 5}, 0.5).finite_in({0.05, 9});
  all.add({"ArgMax", "ArgMin"}, reduction, place_of_extreme, numbers, {1, 5}, 2);
  all.add({"CumSum"}, reduction, scanned, {1, 14, 1}, {1, 5}).since(11);
  all.add({"CumProd"}, reduction, scanned, floats, {1, 3}, 0.4).since(26);
  all.add({"Softmax", "LogSoftmax", "Hardmax"}, norm, softened, floats, {1, 5}, 3);
  all.add({"BatchNormalization"}, norm, batch_normalised, floats, {2, 5}, 4);
  all.add({"InstanceNormalization"}, norm, normalised_by_channels, floats, {3, 5});
  all.add({"GroupNormalization"}, norm, normalised_by_channels, floats, {3, 5}).since(21);
  all.add({"LayerNormalization"}, norm, normalised_by_layer, floats, {1, 5}, 2).since(17);
  all.add({"RMSNormalization"}, norm, normalised_by_layer, floats, {1, 5}).since(23);
  all.add({"LpNormalization"}, norm, normalised_by_length, floats, {1, 5}, 0.6);
  all.add({"MeanVarianceNormalization"}, norm, standardised, only_float32, {2, 5}, 0.6).since(9);
  all.add({"LRN"}, norm, normalised_locally, floats, {3, 5}, 0.6);
}

}  // namespace lockstep::fuzz::onnx_models
