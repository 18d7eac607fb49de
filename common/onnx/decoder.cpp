#include <lockstep/decoder.h>

#include <algorithm>
#include <bit>

#include <lockstep/ops.h>

#include "common/base/text.h"

namespace lockstep {
namespace {

constexpr std::string_view past_prefix = "past_key_values";
constexpr int token_axis = 2;
/// With less, the first few tokens would each compile.
constexpr std::uint64_t least_room = 128;

std::string present_for(const std::string& past) {
  return "present" + past.substr(past_prefix.size());
}

Shape empty_cache_shape(const Port& port) {
  const auto axes = port.axes.value_or(std::vector<Port::Axis>());
  require(
      axes.size() == 4 && axes[1].size && !axes[token_axis].size && axes[3].size,
      "the input {} is {}, but a cache is [batch,heads,tokens,width] with open tokens and fixed "
      "heads and width",
      quote(port.name), printable(to_string(port)));
  return {1, axes[1].size.value_or(0), 0, axes[3].size.value_or(0)};
}

HostTensor row_of(std::int64_t count, auto value_at) {
  HostTensor row({{1, count}, DType::int32});
  for (std::int64_t i = 0; i < count; ++i) row.set(i, static_cast<double>(value_at(i)));
  return row;
}

}  // namespace

Decoder::Decoder(Model model, Place place)
    : model_(std::move(model)), engine_(place->shared_from_this()) {
  const auto require_output = [&](const std::string& name) {
    require(std::ranges::count(model_.outputs(), name, &Port::name) > 0,
            "the model is no decoder: it lacks the output {}", quote(name));
  };
  require(has_input("input_ids"), "the model is no decoder: it lacks the input 'input_ids'");
  require_output("logits");
  for (const Port& port : model_.inputs()) {
    if (port.name.starts_with(past_prefix)) {
      require_output(present_for(port.name));
      cache_[port.name] =
          engine_->upload(HostTensor({empty_cache_shape(port), dtype_for(port.type)}));
      continue;
    }
    constexpr std::array known{"input_ids", "attention_mask", "position_ids", "use_cache_branch"};
    require(std::ranges::count(known, port.name) > 0, "a Decoder has no value for the input {}",
            quote(port.name));
  }
  require(!cache_.empty(), "the model is no decoder: it lacks the inputs 'past_key_values.*'");
  if (!has_input("attention_mask")) return;
  if (has_input("position_ids")) room_ = Room::in_front;
  if (model_.ops().contains("com.microsoft.GroupQueryAttention")) room_ = Room::behind;
}

bool Decoder::has_input(std::string_view name) const {
  return std::ranges::count(model_.all_inputs(), name, &Port::name) > 0;
}

Tensor Decoder::resized(const Tensor& cache, std::int64_t size) const {
  const std::int64_t held = cache.shape()[token_axis];
  const bool is_behind = room_ == Room::behind;
  if (size == held) return cache;
  if (size > held) {
    PadOptions more{std::vector<Pair>(4)};
    more.paddings[token_axis][is_behind ? 1 : 0] = size - held;
    return pad(cache, more);
  }
  SliceOptions kept{SliceBounds(4), SliceBounds(4)};
  kept.begin[token_axis] = is_behind ? 0 : held - size;
  kept.end[token_axis] = is_behind ? size : held;
  return slice(cache, kept);
}

NamedTensors Decoder::outputs_for(std::span<const std::int32_t> tokens, std::int64_t total) {
  const std::int64_t count = std::ssize(tokens);
  const std::int64_t used = length_ + count;
  const bool is_behind = room_ == Room::behind;
  const std::int64_t past = is_behind && count == 1 && length_ > 0 ? total : total - count;
  NamedTensors inputs;
  const auto give = [&](const char* name, const HostTensor& values) {
    if (has_input(name)) inputs[name] = engine_->upload(values);
  };
  give("input_ids", HostTensor({1, count}, tokens));
  give("position_ids", row_of(count, [&](std::int64_t i) { return length_ + i; }));
  give("attention_mask",
       row_of(total, [&](std::int64_t i) { return is_behind ? i < used : i >= total - used; }));
  give("use_cache_branch", HostTensor({1}, {length_ > 0}));
  for (const auto& [name, cache] : cache_) inputs[name] = resized(cache, past);
  return model_(inputs);
}

Tensor Decoder::operator()(std::span<const std::int32_t> tokens) {
  require(!tokens.empty(), "a decoder needs at least one token");
  const std::int64_t used = length_ + std::ssize(tokens);
  // A prompt has shapes of its own anyway, so spare room would only slow it.
  const bool has_room = room_ != Room::none && tokens.size() == 1 && length_ > 0;
  const auto doubled =
      static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(used, least_room)));
  std::int64_t total = !has_room ? used : used <= total_ ? total_ : doubled;
  NamedTensors outputs;
  while (outputs.empty()) {
    try {
      outputs = outputs_for(tokens, total);
    } catch (const InvalidArgument&) {
      // A model does not declare its longest context, and may have a table that ends there.
      if (total == used || total == total_) throw;
      total = (used + total) / 2;
    }
  }
  const Tensor& logits = outputs.at("logits");
  require(logits.shape().rank() == 3, "the logits have the shape {}, not [batch,tokens,vocabulary]",
          to_string(logits.shape()));
  Tensor last = reshape(slice(logits, {{0, -1, 0}, SliceBounds(3)}), {-1});
  for (auto& [name, cache] : cache_) cache = outputs.at(present_for(name));
  length_ = used;
  total_ = has_room ? total : 0;
  return last;
}

}  // namespace lockstep
