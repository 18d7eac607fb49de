// ONNX Runtime's own ops on floats.

#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

Var along_last_axis(ModelBuilder& d, const Var& x) { return d.weights(x.type, {x.size(-1)}); }

Var gelu_of_runtime(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {x});
  if (op.ends_with("BiasGelu") || (op.ends_with("FastGelu") && d.coin()))
    node.input(1, along_last_axis(d, x));
  return (op.ends_with("QuickGelu") ? node.maybe("alpha", {1, 1.702, 0.5}) : node).add();
}

Var fused_product(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_gemm = op.ends_with("Gemm");
  require(!is_gemm || x.rank() == 2, "it takes matrices");
  const bool flips_left = d.chance(0.3);
  const bool flips_right = d.coin();
  const bool moves_batch = x.rank() > 2 && d.chance(0.3);
  Dims left = x.dims();
  if (moves_batch) std::rotate(left.begin(), left.begin() + 1, left.end() - 1);
  const std::int64_t columns = d.channels();
  limit_work(x.shape().elements(), columns);
  Dims right = moves_batch || d.coin() ? left : Dims(2);
  right.end()[flips_right ? -1 : -2] = left.end()[flips_left ? -2 : -1];
  right.end()[flips_right ? -2 : -1] = columns;
  NodeBuilder node = d.node(op, {x, d.partner(x.type, right)});
  node.with("transA", flips_left ? 1 : 0)
      .with("transB", flips_right ? 1 : 0)
      .maybe("alpha", {0.125, -2});
  if (moves_batch) node.with("transBatchA", 1);
  if (!is_gemm) return node.add();
  const std::string activation = d.pick({"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid"});
  if (activation == "LeakyRelu" || activation == "HardSigmoid") node.with("activation_alpha", 0.25);
  if (activation == "HardSigmoid") node.with("activation_beta", 0.375);
  if (d.coin()) node.input(2, d.weights(x.type, {columns})).maybe("beta", {0.5});
  return node.with("activation", activation).add();
}

Var fused_convolution(ModelBuilder& d, const std::string& op, const Var& x) {
  const Filter filter(d, x);
  NodeBuilder node = d.node(op, {x, d.weights(x.type, filter.shape)});
  if (d.coin()) node.input(2, d.weights(x.type, {filter.shape[0]}));
  const std::string activation =
      d.pick({"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Clip"});
  if (activation == "LeakyRelu") node.with("activation_params", List{0.25});
  if (activation == "HardSigmoid" || activation == "Clip")
    node.with("activation_params", List{0.25, 0.75});
  return filter.state(node).with("activation", activation).add();
}

Var fused_norm(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool skips = op.find("Skip") != std::string::npos;
  NodeBuilder node = d.node(op, {x});
  if (skips) node.input(1, d.partner(x.type, d.chance(0.2) ? x.shape().with(0, 1) : x.shape()));
  node.input(skips ? 2 : 1, along_last_axis(d, x));
  if (skips && d.coin()) node.input(3, along_last_axis(d, x));
  if (op.ends_with("SkipLayerNormalization") && d.coin()) node.input(4, along_last_axis(d, x));
  return node.with("epsilon", d.pick({1e-5, 1e-3, 0.5})).add();
}

/// x gives only the sizes.
Var embedding_with_norm(ModelBuilder& d, const std::string& op, const Var& x) {
  const auto ids = [&](double most) {
    return d.data(ElementType::int32, {x.size(0), x.size(1)}, {0, most});
  };
  const auto table = [&](std::int64_t rows) { return d.weights(x.type, {rows, x.size(2)}); };
  NodeBuilder node = d.node(op, {ids(6),
                                 {},
                                 table(7),
                                 table(x.size(1) + 2),
                                 {},
                                 along_last_axis(d, x),
                                 along_last_axis(d, x)});
  if (d.coin()) node.input(1, ids(1)).input(4, table(2));
  if (d.chance(0.3)) node.input(8, ids(static_cast<double>(x.size(1))));
  return node.with("epsilon", d.pick({1e-5, 0.5})).add_with(2)[0];
}

std::int64_t heads_in(ModelBuilder& d, const Var& x) {
  const std::int64_t heads = d.pick({1, 2, 2, 3, 4});
  return x.size(2) % heads == 0 ? heads : 1;
}

/// How many keys each sequence has, or a flag for each key.
Var mask_of_keys(ModelBuilder& d, std::int64_t batch, std::int64_t keys) {
  std::vector<double> lengths;
  std::vector<double> flags;
  for (std::int64_t i = 0; i < batch; ++i) {
    const std::int64_t length = d.between(1, keys);
    lengths.push_back(static_cast<double>(length));
    for (std::int64_t key = 0; key < keys; ++key) flags.push_back(key < length ? 1 : 0);
  }
  return d.coin() ? d.parameter(ElementType::int32, {batch}, lengths)
                  : d.parameter(ElementType::int32, {batch, keys}, flags);
}

Var attention_of_runtime(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool projects = !op.ends_with("MultiHeadAttention");
  const std::int64_t batch = x.size(0);
  const std::int64_t heads = heads_in(d, x);
  const std::int64_t width = projects ? heads * d.between(1, 9) : x.size(2);
  const bool is_causal = d.chance(0.3);
  const std::int64_t fresh = projects || is_causal ? x.size(1)
                             : d.chance(0.2)       ? d.real_size(2048)
                                                   : d.between(1, 9);
  const std::int64_t past = d.chance(0.25) ? d.between(1, 4) : 0;
  limit_work(x.shape().elements(), 4 * fresh + 3 * width);
  const auto other = [&](const Dims& shape) { return d.partner(x.type, shape, {-1, 1}); };
  const Dims cache{batch, heads, past, width / heads};
  NodeBuilder node = d.node(op, {x});
  if (projects) {
    node.input(1, d.weights(x.type, {x.size(2), 3 * width}, {-0.5, 0.5}))
        .input(2, d.weights(x.type, {3 * width}));
    if (past > 0) node.input(4, other({2, batch, heads, past, width / heads}));
  } else {
    node.input(1, other({batch, fresh, width})).input(2, other({batch, fresh, width}));
    if (d.coin()) node.input(3, d.weights(x.type, {3 * width}));
    if (past > 0) node.input(6, other(cache)).input(7, other(cache));
  }
  if (d.chance(0.4)) node.input(projects ? 3 : 4, mask_of_keys(d, batch, past + fresh));
  if (past == 0 && d.chance(0.3))
    node.input(5, other({d.coin() ? batch : 1, heads, x.size(1), fresh}));
  node.with("num_heads", heads).with("unidirectional", is_causal ? 1 : 0).maybe("scale", {0.5, 1});
  return node.add_with(past == 0 ? 1 : projects ? 2 : 3)[0];
}

/// x gives only the batch and the number of new tokens, as a head's width is a multiple of 16.
Var grouped_attention(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t time = x.size(1);
  const std::int64_t past = d.coin() ? 0 : d.chance(0.2) ? d.real_size(512) : d.between(1, 9);
  const std::int64_t batch = past > 0 && time > 1 ? 1 : x.size(0);
  const std::int64_t shared = d.between(1, 2);
  const std::int64_t heads = shared * d.between(1, 3);
  const std::int64_t width = d.pick({16, 32});
  limit_work(batch * time * heads * width, 4 * (past + time));
  const auto tokens = [&](std::int64_t count) {
    return d.data(x.type, {batch, time, count * width}, {-1, 1});
  };
  const Dims cache{batch, shared, past, width};
  NodeBuilder node =
      d.node(op, d.chance(0.3) ? Vars{tokens(heads + 2 * shared)}
                               : Vars{tokens(heads), tokens(shared), tokens(shared)});
  if (past > 0)
    node.input(3, d.data(x.type, cache, {-1, 1})).input(4, d.data(x.type, cache, {-1, 1}));
  const auto total = static_cast<double>(past + time);
  node.input(5, d.parameter(ElementType::int32, {batch}, std::vector(batch, total - 1)))
      .input(6, d.scalar(ElementType::int32, total));
  if (d.coin()) {
    const Dims angles{past + time, d.pick({width / 2, std::int64_t{8}})};
    node.input(7, d.weights(x.type, angles, {-1, 1})).input(8, d.weights(x.type, angles, {-1, 1}));
    node.with("do_rotary", 1).flag("rotary_interleaved");
  }
  if (d.chance(0.2)) node.input(10, d.data(x.type, {batch, heads, time, past + time}));
  if (d.chance(0.2)) node.input(11, d.weights(x.type, {heads}));
  if (d.chance(0.3)) node.with("local_window_size", d.between(1, 5));
  if (d.chance(0.15)) node.with("smooth_softmax", 1);
  return node.with("num_heads", heads)
      .with("kv_num_heads", shared)
      .maybe("scale", {0.5})
      .maybe("softcap", {0, 2})
      .add_with(3)[0];
}

Var rotated_by_runtime(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t heads = x.rank() == 3 ? heads_in(d, x) : 1;
  const std::int64_t depth = x.size(-1) / heads;
  require(depth % 2 == 0, "it turns pairs");
  const std::int64_t turned = d.chance(0.3) ? 2 * d.between(1, depth / 2) : depth;
  const std::int64_t time = x.size(-2);
  const Dims cache{time + 2, turned / 2};
  const Var positions = d.coin() ? d.list({d.between(0, 2)})
                                 : d.weights(ElementType::int64, {x.size(0), time},
                                             {0, static_cast<double>(time + 1)});
  NodeBuilder node = d.node(
      op, {x, positions, d.weights(x.type, cache, {-1, 1}), d.weights(x.type, cache, {-1, 1})});
  if (turned < depth)
    node.with("rotary_embedding_dim", turned).with("num_heads", x.rank() == 3 ? heads : x.size(1));
  return node.flag("interleaved").add();
}

}  // namespace

void add_runtime_recipes(Recipes& all) {
  using enum OpCategory;
  all.add(of_runtime({"Gelu", "BiasGelu", "FastGelu", "QuickGelu"}), activation, gelu_of_runtime,
          only_float32, {1, 4}, 0.4);
  all.add(of_runtime({"FusedMatMul", "FusedGemm"}), product, fused_product, only_float32, {2, 4},
          0.4);
  all.add(of_runtime({"FusedConv"}), convolution, fused_convolution, only_float32, {3, 4}, 0.2);
  all.add(of_runtime({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}), norm,
          fused_norm, only_float32, {3, 3}, 0.4);
  all.add({"SimplifiedLayerNormalization"}, norm, fused_norm, only_float32, {1, 4}, 0.2);
  all.add(of_runtime({"EmbedLayerNormalization"}), other, embedding_with_norm, only_float32, {3, 3},
          0.1);
  all.add(of_runtime({"Attention", "MultiHeadAttention"}), other, attention_of_runtime,
          only_float32, {3, 3}, 0.4);
  all.add(of_runtime({"GroupQueryAttention"}), other, grouped_attention, only_float32, {3, 3}, 0.2);
  all.add(of_runtime({"RotaryEmbedding"}), other, rotated_by_runtime, only_float32, {3, 4}, 0.2);
}

}  // namespace lockstep::fuzz::onnx_models
