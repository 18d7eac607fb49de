// ONNX Runtime's own forms of attention.

#include "common/onnx/lowerings/attention.h"

namespace lockstep::lowering {
namespace {

void refuse_operands(const Site& n, std::initializer_list<std::size_t> positions) {
  for (const std::size_t position : positions)
    require(!n.optional(position), "lockstep lacks its input {}", position + 1);
}

Wire scores_of(const Site& n, const Wire& queries, const Wire& keys) {
  const double scale = n.number("scale", 0);
  return scaled_products(queries, keys, scale == 0 ? 1 / std::sqrt(queries.size(3)) : scale);
}

Wire hidden_unless(const Wire& is_seen, const Wire& scores) {
  const Wire hidden = scores.like(-infinity);
  // An engine may add its mask, and so give NaN for a hidden score that is infinite.
  return scores.builder->is_literal() ? scores + where(is_seen, scores.like(0), hidden)
                                      : where(is_seen, scores, hidden);
}

/// A mask has a flag for each key, or for each query and key; or the end of each sequence, and
/// then perhaps the start of each.
Wire keys_shown_by(const Wire& mask, const Wire& scores) {
  const std::int64_t batch = scores.size(0);
  require(mask.rank() >= 1 && mask.rank() <= 3, "lockstep lacks a mask of {} axes", mask.rank());
  if (mask.rank() > 1) return with_axis(mask.rank() == 2 ? with_axis(mask, 1) : mask, 1) > 0;
  const Wire key = iota(scores, scores.size(3));
  Wire is_before_end = key < along(part(mask, 0, 0, batch), 0, 4);
  if (mask.size(0) == batch) return is_before_end;
  require(mask.size(0) == 2 * batch, "lockstep lacks a mask of {} for {} sequences", mask.size(0),
          batch);
  return binary("logical_and", is_before_end,
                binary("greater_equal", key, along(part(mask, 0, batch, batch), 0, 4)));
}

/// Each is [batch, heads, time, width].
struct Heads {
  /// Puts earlier keys and values in front.
  void follow(const Wire& past_keys, const Wire& past_values) {
    past = past_keys.size(2);
    keys = joined({past_keys, keys}, 2);
    values = joined({past_values, values}, 2);
  }

  /// As [batch, time, heads * width]. The mask and the bias may be left out.
  Wire attended(const Site& n, const Wire& mask, const Wire& bias) const {
    Wire scores = plus(scores_of(n, queries, keys), bias);
    if (mask) {
      scores = scores + where(keys_shown_by(mask, scores), scores.like(0),
                              scores.like(n.number("mask_filter_value", -10000)));
    }
    if (n.flag("unidirectional") && scores.size(2) > 1) {
      scores = hidden_unless(binary("less_equal", iota(scores, scores.size(3)),
                                    iota(scores, scores.size(2), 0, 2) + past),
                             scores);
    }
    return with_rank_of(item(scores, 1, 0),
                        matrix_product(scores("softmax", SoftmaxOptions{}), values));
  }

  Wire queries;
  Wire keys;
  Wire values;
  std::int64_t past = 0;
};

/// `all` has the queries, the keys and the values side by side.
Results self_attention(const Site& n, const Wire& all, const Wire& mask, const Wire& past,
                       const Wire& bias) {
  for (const char* attribute : {"do_rotary", "past_present_share_buffer"})
    require(!n.flag(attribute), "lockstep lacks its attribute {}", attribute);
  const Dims widths = n.integers("qkv_hidden_sizes", Dims(3, all.size(2) / 3));
  require(widths.size() == 3, "qkv_hidden_sizes must have three sizes");
  const auto piece = [&](std::int64_t first, std::int64_t width) {
    return by_head(part(all, 2, first, width), n.integer("num_heads"));
  };
  Heads heads{piece(0, widths[0]), piece(widths[0], widths[1]),
              piece(widths[0] + widths[1], widths[2])};
  if (past) heads.follow(item(past, 0, 0), item(past, 0, 1));
  return {
      heads.attended(n, mask, bias),
      n.results > 1 ? joined({with_axis(heads.keys, 0), with_axis(heads.values, 0)}, 0) : Wire()};
}

Results lower_projecting_attention(const Site& n) {
  return self_attention(n, op("matmul", {n[0], n[1], n.optional(2)}, MatmulOptions{}),
                        n.optional(3), n.optional(4), n.optional(5));
}

Results lower_quantised_attention(const Site& n) {
  const Wire all = n.as(runtime_prefix + "MatMulIntegerToFloat",
                        {n[0], n[1], n[3], n[4], n.optional(6), n.optional(7), n[2]})[0];
  return self_attention(n, all, n.optional(5), n.optional(8), {});
}

Results lower_multi_head_attention(const Site& n) {
  refuse_operands(n, {8, 9});
  const std::int64_t count = n.integer("num_heads");
  // A packed operand is [batch, time, heads, 2 or 3, width].
  const auto unpacked = [](const Wire& x, int which) {
    return permuted(item(x, 3, which), {0, 2, 1, 3});
  };
  Wires parts = n[0].rank() == 5   ? Wires{unpacked(n[0], 0), unpacked(n[0], 1), unpacked(n[0], 2)}
                : n[1].rank() == 5 ? Wires{n[0], unpacked(n[1], 0), unpacked(n[1], 1)}
                                   : Wires{n[0], n[1], n[2]};
  // Keys and values that come by head are from a cache, and have their bias already.
  const std::size_t biased = !n.optional(3) ? 0 : n.optional(1) && n[1].rank() == 4 ? 1 : 3;
  std::int64_t first = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = by_head(parts[i], count);
    const std::int64_t width = count * parts[i].size(3);
    if (i < biased) parts[i] = parts[i] + reshaped(part(n[3], 0, first, width), {count, 1, -1});
    first += width;
  }
  Heads heads{parts[0], parts[1], parts[2]};
  if (n.optional(6)) heads.follow(n[6], n[7]);
  return {heads.attended(n, n.optional(4), n.optional(5)), heads.keys, heads.values};
}

Wire lower_runtime_rotary_embedding(const Site& n) {
  require(!n.flag("is_packed_batching") && n.number("scale", 1) == 1,
          "lockstep lacks its attributes is_packed_batching and scale");
  const std::int64_t time = n[0].size(-2);
  const Wire positions = n[1].shape().elements() == 1 && n[1].rank() < 2
                             ? reshaped(n[1], {1, 1}) + iota(n[1], time)
                             : n[1];
  Attributes attributes = n.attributes;
  if (n[0].rank() == 3 && n.integer("num_heads", 0) == 0) {
    require(n[2].size(1) > 0, "its cache is empty");
    attributes["num_heads"] = integer_attribute(n[0].size(2) / (2 * n[2].size(1)));
  }
  return n.as("RotaryEmbedding", {n[0], n[2], n[3], positions}, attributes)[0];
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const Site& n) : n_(n), time_(n[0].size(1)) {
    refuse_operands(n, {12, 13});
    const std::int64_t total = integers_of(reshaped(n[6], {1}))[0];
    room_ = std::max(total, n.optional(3) ? n[3].size(2) : 0);
    // The first call has only new tokens, however long each sequence is.
    const Wire lengths = reshaped(n[5], {n[0].size(0), 1}).as(ElementType::int64) + 1;
    pasts_ = total == time_ ? lengths * 0 : lengths - time_;
    guard_lengths(pasts_, std::min(room_ - time_, n.optional(3) ? n[3].size(2) : 0));
    places_ = pasts_ + iota(n[0], time_);
  }

  Results lower() const {
    const std::int64_t heads = n_.integer("num_heads");
    const std::int64_t shared = n_.integer("kv_num_heads");
    const Wire all =
        n_.optional(1)
            ? joined({by_head(n_[0], heads), by_head(n_[1], shared), by_head(n_[2], shared)}, 1)
            : by_head(n_[0], heads + 2 * shared);
    const Wire keys = cached(n_.optional(3), turned(part(all, 1, heads, shared)));
    const Wire values = cached(n_.optional(4), part(all, 1, heads + shared, shared));
    const Wire weights = weights_for(scores_of(n_, turned(part(all, 1, 0, heads)), keys));
    return {with_rank_of(n_[0], matrix_product(weights, shared_among(values, heads))), keys,
            values};
  }

 private:
  Wire turned(const Wire& x) const {
    if (!n_.flag("do_rotary")) return x;
    return n_.as("RotaryEmbedding", {x, n_[7], n_[8], n_.optional(9) ? n_[9] : places_},
                 {{"interleaved", integer_attribute(n_.integer("rotary_interleaved", 0))},
                  {"rotary_embedding_dim", integer_attribute(2 * n_[7].size(1))}})[0];
  }

  /// The earlier tokens, then the new ones, and then zeros.
  Wire cached(const Wire& past, const Wire& fresh) const {
    const Wire all = past ? joined({fresh, past}, 2) : fresh;
    const Wire slot = iota(all, room_);
    const Wire source = where(slot < pasts_, slot + time_, slot - pasts_);
    const Wire rows =
        where(slot < pasts_ + time_, source, slot.like(static_cast<double>(all.size(2))));
    const std::int64_t matrices = all.shape().elements(0, 2);
    const Wire first_rows =
        reshaped(iota(all, matrices) * (all.size(2) + 1), {all.size(0), all.size(1), 1});
    return op("gather",
              {reshaped(padded(all, 2, {0, 1}), {matrices * (all.size(2) + 1), all.size(3)}),
               first_rows + with_axis(rows, 1)},
              AxisOptions{});
  }

  Wire weights_for(Wire scores) const {
    if (const double cap = n_.number("softcap", 0); cap > 0) scores = (scores / cap)("tanh") * cap;
    if (n_.optional(10)) scores = scores + padded(n_[10], -1, {0, room_ - n_[10].size(-1)});
    const Wire back = reshaped(places_, {scores.size(0), 1, time_, 1}) - iota(scores, room_);
    const std::int64_t window = n_.integer("local_window_size", -1);
    scores = hidden_unless(
        is_between(back, 0, static_cast<double>(window < 0 ? room_ : window - 1)), scores);
    if (!n_.optional(11) && n_.integer("smooth_softmax", 0) != 1)
      return scores("softmax", SoftmaxOptions{});
    // A sink is one more score, whose weight goes nowhere.
    const Wire sink = n_.optional(11) ? along(n_[11], 1, 4) : scores.like(0);
    const Wire more = joined({scores, expanded(sink, scores.shape().with(3, 1))}, 3);
    return part(more("softmax", SoftmaxOptions{}), 3, 0, room_);
  }

  const Site& n_;
  std::int64_t time_;
  /// The length of the caches that it gives.
  std::int64_t room_ = 0;
  /// For each sequence: how many earlier tokens it has, and the place of each new one.
  Wire pasts_;
  Wire places_;
};

}  // namespace

void add_runtime_attention(Lowerings& table) {
  table[runtime_prefix + "Attention"] = lower_projecting_attention;
  table[runtime_prefix + "QAttention"] = lower_quantised_attention;
  table[runtime_prefix + "MultiHeadAttention"] = lower_multi_head_attention;
  table[runtime_prefix + "RotaryEmbedding"] = lower_runtime_rotary_embedding;
  table[runtime_prefix + "GroupQueryAttention"] = [](const Site& n) {
    return GroupQueryAttention(n).lower();
  };
}

}  // namespace lockstep::lowering
