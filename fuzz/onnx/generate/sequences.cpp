// Recurrent layers and attention.

#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

/// Ranges widen with each time step.
constexpr std::int64_t longest_sequence = 5;

Var recurrent_layer(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool batch_first = d.opset() >= 14 && d.chance(0.2);
  const std::int64_t length = x.size(batch_first ? 1 : 0);
  const std::int64_t batch = x.size(batch_first ? 0 : 1);
  require(length <= longest_sequence && batch <= 8, "it is too long");
  const std::string direction = d.pick({"forward", "forward", "reverse", "bidirectional"});
  const std::int64_t ways = direction == "bidirectional" ? 2 : 1;
  const std::int64_t width = d.between(1, 4);
  const std::int64_t gates = width * (op == "LSTM" ? 4 : op == "GRU" ? 3 : 1);
  const auto weights = [&](const Dims& shape) { return d.weights(x.type, shape, {-1, 1}); };
  const Dims state = batch_first ? Dims{batch, ways, width} : Dims{ways, batch, width};

  NodeBuilder node =
      d.node(op, {x, weights({ways, gates, x.size(2)}), weights({ways, gates, width})});
  if (d.chance(0.7)) node.input(3, weights({ways, 2 * gates}));
  if (d.chance(0.25))
    node.input(4, d.weights(ElementType::int32, {batch}, {1, static_cast<double>(length)}));
  if (d.coin()) node.input(5, d.partner(x.type, state));
  if (op == "LSTM" && d.coin()) node.input(6, d.partner(x.type, state));
  if (op == "LSTM" && d.chance(0.2)) node.input(7, weights({ways, 3 * width}));
  if (op == "LSTM" && d.chance(0.2)) node.flag("input_forget");
  if (op == "GRU") node.flag("linear_before_reset");
  if (batch_first) node.with("layout", 1);
  if (d.chance(0.15)) node.with("clip", d.pick({0.5, 1.0}));
  if (d.chance(0.2)) {
    List activations(ways * (op == "LSTM" ? 3 : op == "GRU" ? 2 : 1));
    for (Value& name : activations) name = d.pick({"Relu", "Tanh", "Sigmoid"});
    node.with("activations", activations);
  }
  return node.with("hidden_size", width)
      .stating("direction", direction, "forward")
      .add_with(d.between(1, op == "LSTM" ? 3 : 2))[0];
}

/// x is the queries.
Var attention(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_flat = x.rank() == 3;
  const std::int64_t heads = !is_flat ? x.size(1) : x.size(2) % 2 == 0 ? d.between(1, 2) : 1;
  const std::int64_t shared = d.chance(0.3) ? 1 : heads;
  const std::int64_t depth = is_flat ? x.size(2) / heads : x.size(3);
  const std::int64_t queries = x.size(is_flat ? 1 : 2);
  // A kernel takes its keys in blocks, and rescales its sums from one block to the next.
  const std::int64_t fresh = d.chance(0.2) ? d.real_size(4096)
                             : d.coin()    ? queries
                                           : d.between(1, 4);
  const std::int64_t width = d.coin() ? depth : d.between(1, 4);
  const std::int64_t past = d.chance(0.25) ? d.between(1, 3) : 0;
  limit_work(x.shape().elements(), 4 * fresh);
  const auto by_head = [&](std::int64_t length, std::int64_t size, bool flat) {
    return d.partner(
        x.type,
        flat ? Dims{x.size(0), length, shared * size} : Dims{x.size(0), shared, length, size},
        {-1, 1});
  };
  NodeBuilder node =
      d.node(op, {x, by_head(fresh, depth, is_flat), by_head(fresh, width, is_flat)});
  if (d.chance(0.4)) {
    const Dims mask = d.coin() ? Dims{queries, past + fresh}
                               : Dims{x.size(0), d.coin() ? 1 : heads, queries, past + fresh};
    node.input(3, d.chance(0.4) ? d.mask(x.type, mask)
                                : d.partner(d.coin() ? x.type : ElementType::boolean, mask));
  }
  if (past > 0) node.input(4, by_head(past, depth, false)).input(5, by_head(past, width, false));
  if (is_flat) node.with("q_num_heads", heads).with("kv_num_heads", shared);
  // After a past, ONNX's text and its reference agree on the mask only for equal lengths.
  if (fresh == queries || past == 0) node.flag("is_causal");
  return node.maybe("scale", {1, 0.5}).maybe("softcap", {0, 2}).add_with(past > 0 ? 3 : 1)[0];
}

Var rotated(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t depth = x.size(-1);
  require(depth % 2 == 0, "it turns pairs");
  const std::int64_t turned = d.chance(0.3) ? 2 * d.between(1, depth / 2) : depth;
  const std::int64_t length = x.size(x.rank() - 2);
  const bool has_positions = d.coin();
  const Dims cache =
      has_positions ? Dims{length + 2, turned / 2} : Dims{x.size(0), length, turned / 2};
  NodeBuilder node =
      d.node(op, {x, d.weights(x.type, cache, {-1, 1}), d.weights(x.type, cache, {-1, 1})});
  if (has_positions)
    node.input(3, d.weights(ElementType::int64, {x.size(0), length},
                            {0, static_cast<double>(length + 1)}));
  if (x.rank() == 3) node.with("num_heads", 1);
  return (turned < depth ? node.with("rotary_embedding_dim", turned) : node)
      .flag("interleaved")
      .add();
}

Var causal_convolution(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t taps = d.between(2, 4);
  NodeBuilder node = d.node(op, {x, d.weights(x.type, {x.size(1), 1, taps})});
  if (d.coin()) node.input(2, d.weights(x.type, {x.size(1)}));
  if (d.coin()) node.input(3, d.partner(x.type, {x.size(0), x.size(1), taps - 1}));
  return node.maybe("activation", {"none", "silu"}).add_with(2)[0];
}

}  // namespace

void add_sequence_recipes(Recipes& all) {
  using enum OpCategory;
  all.add({"RNN", "GRU", "LSTM"}, other, recurrent_layer, floats, {3, 3}, 2);
  all.add({"Attention"}, other, attention, floats, {3, 4}, 0.6).since(23);
  all.add({"RotaryEmbedding"}, other, rotated, only_float32, {3, 4}, 0.4).since(23);
  all.add({"CausalConvWithState"}, other, causal_convolution, only_float32, {3, 3}, 0.4).since(27);
}

}  // namespace lockstep::fuzz::onnx_models
