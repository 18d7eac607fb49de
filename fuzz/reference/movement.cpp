#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

Expected reshape(const Operands& in, const ShapeOptions& options) {
  Index sizes(options.shape.begin(), options.shape.end());
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = in[0].sizes.product() / sizes.with(axis, 1).product();
  }
  return {sizes, in[0].dtype,
          [=, &in](const Index& at) { return in[0].values.at(flat_index(at, sizes)); }};
}

Expected transpose(const Operands& in, const TransposeOptions& options) {
  Index sources;
  Index sizes;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    sources.push(options.perm ? options.perm->at(axis) : -1 - axis);
    sizes.push(in[0].sizes[sources[axis]]);
  }
  return {sizes, in[0].dtype, [=, &in](const Index& at) {
            Index source = at;
            for (int axis = 0; axis < at.rank(); ++axis) source[sources[axis]] = at[axis];
            return in[0].at(source);
          }};
}

/// For each axis, the source coordinate of each position in the result; -1 takes `outside`.
using Picks = std::vector<Dims>;

Expected picked(const Operand& x, const Picks& picks, double outside = 0) {
  Index sizes;
  for (const Dims& axis : picks) sizes.push(std::ssize(axis));
  return {sizes, x.dtype, [=, &x](Index at) {
            for (int axis = 0; axis < at.rank(); ++axis) {
              at[axis] = picks[axis][at[axis]];
              if (at[axis] < 0) return outside;
            }
            return x.at(at);
          }};
}

Dims range(std::int64_t first, std::int64_t end, std::int64_t step = 1) {
  Dims positions;
  for (std::int64_t at = first; step > 0 ? at < end : at > end; at += step) positions.push_back(at);
  return positions;
}

Expected slice(const Operands& in, const SliceOptions& options) {
  Picks picks;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const std::int64_t size = in[0].sizes[axis];
    const std::int64_t step = options.steps ? options.steps->at(axis).value_or(1) : 1;
    const auto bound = [&](const std::optional<std::int64_t>& given, std::int64_t open) {
      const std::int64_t at = !given ? open : *given < 0 ? *given + size : *given;
      return step > 0 ? std::clamp<std::int64_t>(at, 0, size)
                      : std::clamp<std::int64_t>(at, -1, size - 1);
    };
    picks.push_back(range(bound(options.begin[axis], step > 0 ? 0 : size),
                          bound(options.end[axis], step > 0 ? size : -1), step));
  }
  return picked(in[0], picks);
}

Expected reverse(const Operands& in, const ReverseOptions& options) {
  Picks picks;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const auto names_it = [&](std::int64_t named) {
      return named == axis || named == axis - in[0].rank();
    };
    const bool reversed = !options.axes || std::ranges::any_of(*options.axes, names_it);
    picks.push_back(reversed ? range(in[0].sizes[axis] - 1, -1, -1) : range(0, in[0].sizes[axis]));
  }
  return picked(in[0], picks);
}

Expected pad(const Operands& in, const PadOptions& options) {
  Picks picks;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const std::int64_t last = in[0].sizes[axis] - 1;
    const auto [before, after] = options.paddings[axis];
    for (std::int64_t& at : picks.emplace_back(range(-before, last + 1 + after))) {
      if (at >= 0 && at <= last) continue;
      switch (options.mode) {
        case PadMode::constant: at = -1; break;
        case PadMode::reflect: at = at < 0 ? -at : last - (at - last); break;
        case PadMode::symmetric: at = at < 0 ? -at - 1 : last - (at - last - 1); break;
        case PadMode::edge: at = at < 0 ? 0 : last;
      }
    }
  }
  const double value = in[0].dtype == DType::float32 ? as_float32(options.value) : options.value;
  return picked(in[0], picks, in[0].dtype == DType::boolean && value != 0 ? 1 : value);
}

Expected tile(const Operands& in, const TileOptions& options) {
  Index sizes = in[0].sizes;
  for (int axis = 0; axis < sizes.rank(); ++axis) sizes[axis] *= options.reps[axis];
  return {sizes, in[0].dtype, [&in](Index at) {
            for (int axis = 0; axis < at.rank(); ++axis) at[axis] %= in[0].sizes[axis];
            return in[0].at(at);
          }};
}

Expected broadcast_to(const Operands& in, const ShapeOptions& options) {
  return {{options.shape.begin(), options.shape.end()}, in[0].dtype, [&in](const Index& at) {
            return in[0].broadcast(at);
          }};
}

Expected concat(const Operands& in, const AxisOptions& options) {
  const std::int64_t axis = options.axis;
  Index sizes = in[0].sizes.with(axis, 0);
  for (std::size_t i = 0; i < in.size(); ++i) sizes[axis] += in[i].sizes[axis];
  return {sizes, in[0].dtype, [=, &in](Index at) {
            std::size_t part = 0;
            while (at[axis] >= in[part].sizes[axis]) at[axis] -= in[part++].sizes[axis];
            return in[part].at(at);
          }};
}

Expected gather(const Operands& in, const AxisOptions& options) {
  const Operand& x = in[0];
  const int axis = static_cast<int>(options.axis < 0 ? options.axis + x.rank() : options.axis);
  const int after = axis + in[1].rank();
  return {
      x.sizes.part(0, axis).followed_by(in[1].sizes).followed_by(x.sizes.part(axis + 1, x.rank())),
      x.dtype, [=, &in, &x](const Index& at) {
        const auto index = static_cast<std::int64_t>(in[1].at(at.part(axis, after)));
        const std::int64_t size = x.sizes[axis];
        if (index < -size || index >= size) return 0.0;
        return x.at(at.part(0, axis)
                        .followed_by({(index + size) % size})
                        .followed_by(at.part(after, at.rank())));
      }};
}

}  // namespace

void add_movement_references(References& references) {
  references["reshape"] = define_reference<ShapeOptions>(exact, reshape);
  references["transpose"] = define_reference<TransposeOptions>(exact, transpose);
  references["slice"] = define_reference<SliceOptions>(exact, slice);
  references["concat"] = define_reference<AxisOptions>(exact, concat);
  references["pad"] = define_reference<PadOptions>(exact, pad);
  references["tile"] = define_reference<TileOptions>(exact, tile);
  references["broadcast_to"] = define_reference<ShapeOptions>(exact, broadcast_to);
  references["reverse"] = define_reference<ReverseOptions>(exact, reverse);
  references["gather"] = define_reference<AxisOptions>(exact, gather);
}

}  // namespace lockstep::fuzz
