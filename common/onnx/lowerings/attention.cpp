#include "common/onnx/lowerings/attention.h"

namespace lockstep::lowering {
namespace {

Wire masked(const Site& n, Wire scores) {
  const std::int64_t keys = scores.size(3);
  const auto keep = [&](const Wire& is_seen) {
    scores = where(is_seen, scores, scores.like(-infinity));
  };
  if (const Wire mask = n.optional(3)) {
    const Pair missing{0, keys - mask.size(-1)};
    if (mask.type == ElementType::boolean) {
      keep(padded(mask, -1, missing));
    } else {
      scores = scores + padded(held_as(mask, scores.type), -1, missing, -infinity);
    }
  }
  const Wire key = iota(scores, keys);
  if (n.flag("is_causal")) {
    const std::int64_t past = n.optional(4) ? n[4].size(2) : 0;
    keep(binary("less_equal", key, iota(scores, scores.size(2), 0, 2) + past));
  }
  if (n.optional(6)) keep(key < along(n[6], 0, 4));
  return scores;
}

Results lower_attention(const Site& n) {
  const Wire queries = by_head(n[0], n.integer("q_num_heads", 0));
  const auto with_past = [&](std::size_t now, std::size_t past) {
    const Wire x = by_head(n[now], n.integer("kv_num_heads", 0));
    return n.optional(past) ? joined({n[past], x}, 2) : x;
  };
  const Wire keys = with_past(1, 4);
  const Wire values = with_past(2, 5);
  const std::int64_t heads = queries.size(1);
  const double scale = n.number("scale", 1 / std::sqrt(queries.size(3)));
  const double cap = n.number("softcap", 0);

  Wires stages{scaled_products(queries, keys, scale)};
  const auto capped = [&](const Wire& x) { return cap == 0 ? x : (x / cap)("tanh") * cap; };
  const bool masks_first = cap != 0 && n.builder.reads_otherwise(Ambiguity::cap_after_mask);
  stages.push_back(masks_first ? masked(n, stages.back()) : capped(stages.back()));
  stages.push_back(masks_first ? capped(stages.back()) : masked(n, stages.back()));
  stages.push_back(stages.back()("softmax", SoftmaxOptions{}));
  const Wire y = op("matmul", {stages.back(), shared_among(values, heads)}, MatmulOptions{});
  const std::int64_t shown = n.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown <= 3, "qk_matmul_output_mode must be from 0 to 3");
  return {with_rank_of(n[0], y), keys, values, stages[shown]};
}

Wire lower_rotary_embedding(const Site& n) {
  const Wire x = by_head(n[0], n.integer("num_heads", 0));
  const std::int64_t given = n.integer("rotary_embedding_dim", 0);
  const std::int64_t half = (given == 0 ? x.size(3) : given) / 2;
  const auto at_positions = [&](const Wire& cache) {
    return with_axis(
        part(n.optional(3) ? op("gather", {cache, n[3]}, AxisOptions{}) : cache, -1, 0, half), 1);
  };
  if (n.optional(3)) guard_indices(n[3], std::min(n[1].size(0), n[2].size(0)));
  const Wire cos = at_positions(n[1]);
  const Wire sin = at_positions(n[2]);
  const bool alternates = n.flag("interleaved");
  const Wire a = part(x, 3, 0, half, alternates ? 2 : 1);
  const Wire b = part(x, 3, alternates ? 1 : half, half, alternates ? 2 : 1);
  const int pairing = alternates ? 4 : 3;
  const Wire turned = joined(
      {with_axis(cos * a - sin * b, pairing), with_axis(sin * a + cos * b, pairing)}, pairing);
  const Wire rest = part(x, 3, 2 * half, x.size(3) - 2 * half);
  const Wire front = reshaped(turned, x.shape().with(3, 2 * half));
  return with_rank_of(n[0], rest.size(3) == 0 ? front : joined({front, rest}, 3));
}

/// The recurrence, token by token.
Results lower_linear_attention(const Site& n) {
  const std::int64_t heads = n.integer("kv_num_heads");
  const Wire queries = by_head(n[0], n.integer("q_num_heads"));
  const Wire keys = by_head(n[1], heads);
  const Wire values = by_head(n[2], heads);
  const std::string_view rule =
      n.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Wire decays = rule.starts_with("gated") ? by_head(n[4], heads)("exp") : Wire();
  const Wire rates = rule.ends_with("delta") ? by_head(n[5], n[5].size(-1)) : Wire();
  const Dims shape{keys.size(0), heads, keys.size(3), values.size(3)};
  Wire state = n.optional(3) ? n[3].as(keys.type) : expanded(keys.like(0), shape);
  Wires results{part(shared_among(values, queries.size(1)), 2, 0, 0)};
  for (std::int64_t time = 0; time < keys.size(2); ++time) {
    const auto row = [&](const Wire& x) { return part(x, 2, time, 1); };
    const auto column = [&](const Wire& x) { return permuted(row(x), {0, 1, 3, 2}); };
    if (decays) state = state * column(decays);
    const Wire news =
        rates ? row(rates) * (row(values) - matrix_product(row(keys), state)) : row(values);
    state = state + column(keys) * news;
    results.push_back(matrix_product(row(queries), shared_among(state, queries.size(1))));
  }
  const double scale = n.number("scale", 0);
  return {
      with_rank_of(n[0], joined(results, 2) * (scale == 0 ? 1 / std::sqrt(keys.size(3)) : scale)),
      n.optional(3) ? state.as(n[3].type) : state};
}

}  // namespace

Wire by_head(const Wire& x, std::int64_t heads) {
  if (x.rank() == 4) return x;
  require(heads > 0 && x.size(2) % heads == 0, "{} cannot have {} heads", to_string(x.spec()),
          heads);
  return permuted(reshaped(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), {0, 2, 1, 3});
}

Wire with_rank_of(const Wire& like, const Wire& y) {
  if (like.rank() == 4) return y;
  return reshaped(permuted(y, {0, 2, 1, 3}), {y.size(0), y.size(2), y.size(1) * y.size(3)});
}

Wire scaled_products(const Wire& queries, const Wire& keys, double scale) {
  const auto times_keys = [&](const Wire& x) {
    return op("matmul", {x, shared_among(keys, x.size(1))}, MatmulOptions{.transpose_b = true});
  };
  // An engine may scale last, and so overflow where the scaled product would not.
  return queries.builder->is_literal() && scale < 1 ? times_keys(queries) * scale
                                                    : times_keys(queries * scale);
}

Wire shared_among(const Wire& x, std::int64_t heads) {
  if (x.size(1) == heads) return x;
  require(x.size(1) > 0 && heads % x.size(1) == 0, "{} heads cannot share {}", heads, x.size(1));
  const std::int64_t sharers = heads / x.size(1);
  return op("gather", {x, binary("floor_div", iota(x, heads), sharers)}, AxisOptions{1});
}

void add_attention(Lowerings& table) {
  table["LinearAttention"] = lower_linear_attention;
  table["Attention"] = lower_attention;
  table["RotaryEmbedding"] = lower_rotary_embedding;
}

}  // namespace lockstep::lowering
