#include "fuzz/fused/calls.h"

#include <bit>
#include <numeric>

#include "common/base/numeric.h"
#include "common/base/split_mix.h"
#include "common/base/text.h"
#include "fuzz/fused/roundings.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {
namespace {

using Role = OperandRule::Role;

/// Beside a power of two, from 8 to about `most`.
std::int64_t tile_edge(Rng& rng, std::int64_t most) {
  const std::int64_t power = rng.between(3, std::bit_width<std::uint64_t>(most) - 1);
  return (std::int64_t{1} << power) + rng.pick({-1, 0, 1, 1});
}

double highest_integer(const OperandRule& rule, const AxisSizes& sizes) {
  double high = rule.high;
  for (const AxisTerm& size : rule.below)
    high = std::min(high, static_cast<double>(size.size_under(sizes) - 1));
  for (const AxisTerm& size : rule.up_to)
    high = std::min(high, static_cast<double>(size.size_under(sizes)));
  return high;
}

/// Indices into a shorter axis than the example's may start from 0.
double lowest_integer(const OperandRule& rule, double high) {
  return std::min(high < rule.high && !rule.below.empty() ? std::min(rule.low, 0.0) : rule.low,
                  high);
}

void fill_with_integers(Rng& rng, HostTensor& tensor, const OperandRule& rule, double top) {
  const auto high = static_cast<std::int64_t>(top);
  const auto low = static_cast<std::int64_t>(lowest_integer(rule, top));
  const std::span<std::int32_t> all = tensor.values<std::int32_t>();
  const double special_share = rule.specials.empty() ? 0 : rng.pick({0.0, 0.25, 0.25});
  SplitMix numbers(rng.between(0, INT32_MAX));
  for (std::int32_t& value : all) {
    // Packed and quantised values go wrong at the ends of their range.
    const double choice = numbers.unit();
    value = static_cast<std::int32_t>(
        choice < 0.05  ? low
        : choice < 0.1 ? high
                       : low + static_cast<std::int64_t>(numbers.next() % (high - low + 1)));
    if (choice >= 1 - special_share) value = static_cast<std::int32_t>(rng.pick(rule.specials));
  }

  const std::int64_t width = tensor.shape().rank() > 0 ? tensor.shape()[-1] : 1;
  for (std::int64_t first = 0; rule.order != OperandRule::Order::any && first < std::ssize(all);
       first += width) {
    const std::span<std::int32_t> row = all.subspan(first, width);
    if (rule.order == OperandRule::Order::sorted) {
      std::ranges::sort(row);
      row.back() = static_cast<std::int32_t>(high);
      row.front() = static_cast<std::int32_t>(low);
      continue;
    }
    // One value comes from each of so many equal stretches of the range.
    const std::int64_t stretch = std::max<std::int64_t>((high - low + 1) / width, 1);
    Dims order = in_order(width);
    rng.shuffle(order);
    for (std::int64_t i = 0; i < width; ++i)
      row[i] = static_cast<std::int32_t>(low + order[i] * stretch + rng.between(0, stretch - 1));
  }
}

HostTensor repeated(const HostTensor& example, const Shape& shape) {
  const Index sizes(example.shape().begin(), example.shape().end());
  HostTensor tensor({shape, example.dtype()});
  std::int64_t flat = 0;
  for_each_index({shape.begin(), shape.end()}, [&](Index at) {
    for (int axis = 0; axis < at.rank(); ++axis) at[axis] %= sizes[axis];
    tensor.set(flat++, example.at(flat_index(at, sizes)));
  });
  return tensor;
}

/// Each value is one of the example's. Unless it must stay so, it is scaled by 0.5 to 1.5, which
/// keeps its sign and its magnitude.
HostTensor resampled(Rng& rng, const HostTensor& example, const Shape& shape, bool stays) {
  HostTensor tensor({shape, example.dtype()});
  SplitMix numbers(rng.between(0, INT32_MAX));
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    const std::span<const T> choices = example.values<T>();
    for (T& value : tensor.values<T>()) value = choices[numbers.next() % choices.size()];
  });
  // A mask that hides nothing would not show whether a kernel reads it.
  if (tensor.dtype() == DType::boolean && example.elements() > 1 &&
      std::ranges::count(example.bytes(), example.bytes()[0]) == example.elements()) {
    for (std::int64_t i = 0; i < tensor.elements(); ++i)
      tensor.set(i, numbers.unit() < 0.25 ? 1 - example.at(0) : example.at(0));
  }
  if (stays) return tensor;
  // Zeros, as a new bias has them, would hide whether a kernel reads the operand at all.
  const bool is_blank =
      std::ranges::all_of(example.values<float>(), [](float x) { return x == 0; });
  for (float& value : tensor.values<float>()) {
    const auto change = static_cast<float>(numbers.unit() - 0.5);
    value = is_blank ? change : value * (1 + change);
  }
  return tensor;
}

/// The root mean square of those that are not masks.
float typical_size(std::span<const float> values) {
  double squares = 0;
  for (const double value : values) squares += std::abs(value) < 1e9 ? value * value : 0;
  return static_cast<float>(std::sqrt(squares / static_cast<double>(values.size())));
}

/// Gives the last row and the last column as much weight as all the others, so that a sum which
/// misses its tail shows it.
void weigh_ends(Rng& rng, HostTensor& tensor, float most) {
  const Shape shape = tensor.shape().padded_to(std::max(tensor.shape().rank(), 2));
  const auto weight_for = [&](std::int64_t length) {
    return std::min(std::sqrt(static_cast<float>(length)), most);
  };
  const float for_row = shape[-2] > shape[-1] || rng.chance(0.25) ? weight_for(shape[-2]) : 1;
  const std::span<float> all = tensor.values<float>();
  for (std::int64_t row = 0; row * shape[-1] < std::ssize(all); ++row) {
    const std::span<float> values = all.subspan(row * shape[-1], shape[-1]);
    const bool is_last = row % shape[-2] == shape[-2] - 1 && for_row > 1;
    for (float& value : is_last ? values : values.last(1))
      value *= is_last ? for_row : weight_for(shape[-1]);
  }
}

/// Gives the words for what it has done.
std::string_view vary(Rng& rng, HostTensor& tensor, Variant variant) {
  const std::span<float> all = tensor.values<float>();
  const float size = typical_size(all);
  const auto rescale = [&](float factor, float offset) {
    for (float& value : all) value = value * factor + offset * size;
  };
  const auto in_rows = [&](RowPattern pattern, double value) {
    if (tensor.shape().rank() > 0) apply_pattern(rng, tensor, pattern, value);
  };
  switch (variant) {
    case Variant::plain: break;
    case Variant::small: rescale(rng.pick({3e-3F, 1e-3F}), 0); return "small values";
    case Variant::large: rescale(rng.pick({30.0F, 40.0F}), 0); return "large values";
    case Variant::offset: rescale(1, rng.pick({4.0F, 30.0F})); return "a positive offset";
    case Variant::negative: rescale(1, rng.pick({-12.0F, -120.0F})); return "a negative offset";
    case Variant::outliers: in_rows(RowPattern::outliers, 200); return "outlier columns";
    case Variant::heavy_ends: weigh_ends(rng, tensor, 64); return "a large last row or column";
    case Variant::flat_rows:
      in_rows(RowPattern::flat_rows, 0);
      if (tensor.shape().rank() > 1 && tensor.elements() > tensor.shape()[-1])
        std::ranges::fill(all.first(tensor.shape()[-1]), 0);
      return "constant rows";
    case Variant::same_rows: in_rows(RowPattern::same_rows, 0); return "equal rows";
    case Variant::masked: in_rows(RowPattern::masks, -100 * size); return "very negative stretches";
    case Variant::both_signs: {
      SplitMix numbers(rng.between(0, INT32_MAX));
      for (float& value : all) value *= std::abs(value) < 1e9 && numbers.unit() < 0.5 ? -4 : 4;
      return "larger values of both signs";
    }
  }
  return "";
}

}  // namespace

Case call_of(const std::vector<Listed>& operands, Dict settings, std::string note) {
  Case call{"", std::move(note), std::move(settings)};
  for (std::size_t i = 0; i < operands.size(); ++i)
    call.graph.add_input({KernelGraph::operand_name(i), operands[i]->spec(), operands[i]});
  return call;
}

std::vector<Listed> operands_of(const Case& call) {
  return collect<Listed>(call.graph.inputs(), &Input::values);
}

AxisSizes CallSpace::sizes_of(const std::vector<Listed>& call) const {
  AxisSizes sizes;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (int axis = 0; const AxisTerm& term : operands[i].axes) {
      const std::int64_t size = call.at(i)->shape()[axis++];
      if (!term.name.empty()) sizes[term.name] = size * term.divisor / term.times;
    }
  }
  return sizes;
}

std::vector<Shape> CallSpace::shapes_under(const AxisSizes& sizes) const {
  return collect<Shape>(operands, [&](const OperandRule& operand) {
    return collect<std::int64_t>(operand.axes,
                                 [&](const AxisTerm& term) { return term.size_under(sizes); });
  });
}

bool CallSpace::allows(const AxisSizes& sizes) const {
  for (const auto& [name, axis] : axes) {
    const std::int64_t size = sizes.at(name);
    if (!axis.rule.allows(size) ||
        (!axis.multiple_of.empty() && size % sizes.at(axis.multiple_of) != 0))
      return false;
  }
  const std::vector<Shape> shapes = shapes_under(sizes);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const OperandRule& rule = operands[i];
    const bool needs_more =
        rule.order == OperandRule::Order::distinct &&
        highest_integer(rule, sizes) - rule.low + 1 < static_cast<double>(shapes[i][-1]);
    if (needs_more || shapes[i].elements() > std::max(max_elements, examples[i]->elements()))
      return false;
  }
  return takes(shapes);
}

AxisSizes CallSpace::draw_sizes(ShapeRng& rng) const {
  AxisSizes usual = sizes_of(examples);
  for (int attempt = 0; attempt < 1000 && !axes.empty(); ++attempt) {
    const std::string long_axis = rng.chance(0.7) ? rng.pick(usual).first : "";
    AxisSizes sizes;
    for (const auto& [name, size] : usual) {
      const std::int64_t most = std::max<std::int64_t>(2 * size, 4096);
      if (name == long_axis) {
        sizes[name] = rng.coin() ? tile_edge(rng, most) : rng.real_size(most);
      } else if (!sizes.empty() && rng.chance(0.15)) {
        const std::int64_t factor = rng.pick({1, 1, 2, 3});
        sizes[name] = factor * rng.pick(sizes).second;
      } else {
        sizes[name] = rng.chance(0.2) ? size : rng.coin() ? rng.positive() : tile_edge(rng, 128);
      }
    }
    // The other axes give way, to keep the case quick.
    const double room =
        std::max<double>(rng.pick({1 << 12, 1 << 14, 1 << 16}),
                         long_axis.empty() ? 0 : 4 * static_cast<double>(sizes[long_axis]));
    while (std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double product, const auto& each) {
             return product * static_cast<double>(each.second);
           }) > room) {
      const std::string name = rng.pick(usual).first;
      if (name != long_axis) sizes[name] = (sizes[name] + 1) / 2;
    }
    for (const bool is_multiple : {false, true}) {
      for (const auto& [name, axis] : axes) {
        if (axis.multiple_of.empty() == is_multiple) continue;
        const std::int64_t step =
            std::lcm(axis.rule.multiple_of, is_multiple ? sizes[axis.multiple_of] : 1);
        sizes[name] = ceil_div(std::clamp(sizes[name], axis.rule.min, axis.rule.max), step) * step;
      }
    }
    if (allows(sizes)) return sizes;
  }
  return usual;
}

Listed CallSpace::made_valid(std::size_t operand, const HostTensor& values,
                             const AxisSizes& sizes) const {
  const OperandRule& rule = operands[operand];
  auto valid = std::make_shared<HostTensor>(values);
  if (values.dtype() == DType::int32) {
    const double high = highest_integer(rule, sizes);
    for (std::int32_t& value : valid->values<std::int32_t>()) {
      if (std::ranges::count(rule.specials, value) == 0)
        value =
            static_cast<std::int32_t>(std::clamp<double>(value, lowest_integer(rule, high), high));
    }
  }
  if (values.dtype() != DType::float32) return valid;
  const ElementType type = element_type_named(rule.type);
  const float low = to_float(std::max(rule.low, -largest_finite(type)));
  const float high = to_float(std::min(rule.high, largest_finite(type)));
  for (float& value : valid->values<float>())
    value = std::isfinite(value) ? std::clamp(value, low, high) : value;
  return held_as(type, valid);
}

Case CallSpace::draw_call(Rng& rng, const AxisSizes& sizes, Variant variant,
                          bool varies_first) const {
  Dims data;
  for (std::int64_t i = 0; i < std::ssize(operands); ++i) {
    if (operands[i].role == Role::data && examples[i]->dtype() == DType::float32) data.push_back(i);
  }
  const std::int64_t subject = data.empty()                 ? -1
                               : varies_first || rng.coin() ? data[0]
                                                            : rng.pick(data);
  const std::vector<Shape> shapes = shapes_under(sizes);
  std::string note = "other values";
  std::vector<Listed> call;
  for (std::int64_t i = 0; i < std::ssize(operands); ++i) {
    const OperandRule& rule = operands[i];
    const HostTensor& example = *examples[i];
    const bool is_float = example.dtype() == DType::float32;
    HostTensor tensor({shapes[i], example.dtype()});
    if (example.elements() == 0 || tensor.elements() == 0) {
      // Nothing is known of its values, or none is needed.
    } else if (rule.role == Role::kept ||
               (rule.order == OperandRule::Order::sorted && rule.high == INT32_MAX &&
                shapes[i] == example.shape() && sizes == sizes_of(examples))) {
      tensor = repeated(example, shapes[i]);
    } else if (is_float || rule.role == Role::choices) {
      tensor = resampled(rng, example, shapes[i], rule.role == Role::choices);
    } else {
      fill_with_integers(rng, tensor, rule, highest_integer(rule, sizes));
    }
    if (tensor.elements() > 0 && std::ranges::count(data, i) > 0) {
      if (i == subject && variant != Variant::plain) {
        note = fmt::format("{} in operand {}", vary(rng, tensor, variant), i);
      } else if (variant == Variant::heavy_ends) {
        weigh_ends(rng, tensor, 4);
      } else if ((variant == Variant::both_signs && example.shape().rank() > 1) ||
                 (variant == Variant::small && shapes[i] == shapes[subject])) {
        vary(rng, tensor, variant);
      }
    }
    // Ones, as a new norm's scale has them, would hide what a kernel does with a negative scale.
    if (variant == Variant::both_signs && i != subject && is_float && tensor.elements() > 1 &&
        (rule.role == Role::data || rule.role == Role::parameter) &&
        std::ranges::all_of(example.values<float>(), [](float x) { return x == 1; })) {
      for (float& value : tensor.values<float>()) value *= rng.chance(0.25) ? -1.0F : 1.0F;
    }
    call.push_back(made_valid(i, tensor, sizes));
  }
  return call_of(call, {}, note);
}

}  // namespace lockstep::fuzz
