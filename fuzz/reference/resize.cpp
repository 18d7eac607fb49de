#include "fuzz/reference/families.h"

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

Reference resize(const char* bound, bool nearest) {
  return define_reference<ResizeOptions>(
      bound, [=](const Operands& in, const ResizeOptions& options) -> Expected {
        const Operand& x = in[0];
        const Index sizes = x.sizes.with(-3, options.size[0]).with(-2, options.size[1]);
        return {sizes, DType::float32, [=, &x](const Index& at) -> Allowed {
                  const auto source = [&](int axis) {
                    return Coordinate(at[axis], x.sizes[axis], sizes[axis], options);
                  };
                  const auto closest = [&](int axis) {
                    const bool rounds = options.align_corners || options.half_pixel_centers;
                    return std::min(rounds ? source(axis).rounded() : source(axis).floor(),
                                    x.sizes[axis] - 1);
                  };
                  if (nearest) return x.at(at.with(-3, closest(-3)).with(-2, closest(-2)));
                  return interpolated(source(-3), x.sizes[-3], [&](std::int64_t h) {
                    return interpolated(source(-2), x.sizes[-2], [&](std::int64_t w) {
                      return x.at(at.with(-3, h).with(-2, w));
                    });
                  });
                }};
      });
}

}  // namespace

void add_resize_references(References& references) {
  references["resize_bilinear"] =
      resize("that of a + (b - a) * weight, across and then down", false);
  references["resize_nearest"] = resize(exact, true);
}

}  // namespace lockstep::fuzz
