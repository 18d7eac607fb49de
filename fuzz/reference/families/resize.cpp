#include "fuzz/reference/families/glsl.h"

namespace lockstep::fuzz {
namespace {

/// A source coordinate, as a fraction.
struct Coordinate {
  Coordinate(std::int64_t at, std::int64_t from, std::int64_t to, const ResizeOptions& options)
      : above(at * from), below(to) {
    if (options.align_corners) {
      above = at * (from - 1);
      below = std::max<std::int64_t>(to - 1, 1);
    } else if (options.half_pixel_centers) {
      above = (2 * at + 1) * from - to;
      below = 2 * to;
    }
  }

  std::int64_t floor() const { return above < 0 ? -1 : above / below; }
  std::int64_t rounded() const { return (2 * above + below) / (2 * below); }
  double fraction() const {
    return static_cast<double>(above - floor() * below) / static_cast<double>(below);
  }

  std::int64_t above;
  std::int64_t below;
};

Allowed interpolated(const Coordinate& at, std::int64_t size,
                     const std::function<Allowed(std::int64_t)>& value) {
  const std::int64_t first = std::clamp<std::int64_t>(at.floor(), 0, size - 1);
  const std::int64_t second =
      std::clamp<std::int64_t>(at.floor() + (at.fraction() > 0 ? 1 : 0), 0, size - 1);
  Allowed a = value(first);
  if (first != second) return a + (value(second) - a) * Allowed(at.fraction()).rounded();
  // An engine may copy the one pixel, or mix it with itself.
  a.nan |= a.plus_infinity || a.minus_infinity;
  return a.widened(0);
}

template <bool Nearest>
Expected resize(const Operands& in, const ResizeOptions& options) {
  const Operand& x = in[0];
  const Index sizes = x.sizes.with(-3, options.size[0]).with(-2, options.size[1]);
  return {sizes, DType::float32, [=, &x](const Index& at) {
            const auto source = [&](int axis) {
              return Coordinate(at[axis], x.sizes[axis], sizes[axis], options);
            };
            const auto closest = [&](int axis) {
              const bool rounds = options.align_corners || options.half_pixel_centers;
              return std::min(rounds ? source(axis).rounded() : source(axis).floor(),
                              x.sizes[axis] - 1);
            };
            if (Nearest) return x(at.with(-3, closest(-3)).with(-2, closest(-2)));
            return interpolated(source(-3), x.sizes[-3], [&](std::int64_t h) {
              return interpolated(source(-2), x.sizes[-2],
                                  [&](std::int64_t w) { return x(at.with(-3, h).with(-2, w)); });
            });
          }};
}

Proposal propose_resize(ShapeRng& draw) {
  Shape shape = draw.subject(draw.chance(0.2) ? 3 : 4, 4).shape;
  ResizeOptions options;
  for (const int axis : {-3, -2}) {
    if (shape[axis] == 0) shape = shape.with(axis, 1);
    options.size.at(axis + 3) =
        draw.chance(0.2) ? shape[axis] * draw.positive(2) : draw.between(1, 12);
  }
  if (draw.chance(0.66)) (draw.coin() ? options.align_corners : options.half_pixel_centers) = true;
  return {{TensorSpec{shape}}, options};
}

// In GLSL, a resize works out its source coordinates in floats.

double coordinate_error(const Operand& x) {
  return 8 * epsilon * static_cast<double>(std::max(x.sizes[-3], x.sizes[-2]));
}

GlslBound glsl_bilinear(const Operands& in, const ResizeOptions& /*options*/) {
  return by_absolute(4 * coordinate_error(in[0]) * largest_magnitude(in[0]));
}

GlslBound glsl_nearest(const Operands& in, const ResizeOptions& options) {
  return [&x = in[0], &options](const Index& at, Allowed either) {
    const auto source = [&](int axis, double nudge) {
      const auto from = static_cast<double>(x.sizes[axis]);
      const auto to = static_cast<double>(options.size.at(axis + 3));
      const auto place = static_cast<double>(at[axis]);
      const double exact = options.align_corners
                               ? place * (from - 1) / std::max(to - 1, 1.0) + 0.5
                               : (place + (options.half_pixel_centers ? 0.5 : 0)) * from / to;
      return static_cast<std::int64_t>(
          std::clamp(exact + nudge * coordinate_error(x), 0.0, from - 1));
    };
    for (const double down : {-1, 1}) {
      for (const double across : {-1, 1})
        either.include(x.at(at.with(-3, source(-3, down)).with(-2, source(-2, across))));
    }
    return either;
  };
}

}  // namespace

void add_resize_entries(OpEntries& entries) {
  const auto four_pixels = [](const OperandSpecs&, const ResizeOptions&) { return 4; };
  entries["resize_bilinear"] = {"that of a + (b - a) * weight, across and then down",
                                resize<false>,
                                propose_resize,
                                four_pixels,
                                {},
                                glsl_bilinear};
  entries["resize_nearest"] = {exact, resize<true>, propose_resize, four_pixels, {}, glsl_nearest};
}

}  // namespace lockstep::fuzz
