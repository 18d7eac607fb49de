// Ops that read an image at coordinates which a run works out, and Col2Im.

#include <numeric>

#include "common/onnx/lowerings/windows.h"

namespace lockstep::lowering {
namespace {

/// For each point, a cell along one axis and its weight. The weight may be left out.
struct Tap {
  Wire cell;
  Wire weight;
};

using Taps = std::vector<Tap>;

Wire as_cell(const Wire& whole) {
  return held_as(whole("clip", ClipOptions{-0x1p24, 0x1p24}), ElementType::int64);
}

Taps linear_taps(const Wire& coordinate) {
  const Wire below = coordinate("floor");
  const Wire rest = coordinate - below;
  return {{as_cell(below), 1 - rest}, {as_cell(below) + 1, rest}};
}

/// Keys's kernel, with a = -0.75.
Taps cubic_taps(const Wire& coordinate) {
  const Taps pair = linear_taps(coordinate);
  const auto near = [](const Wire& t) { return (t * 1.25 - 2.25) * t("square") + 1; };
  const auto far = [](const Wire& t, const Wire& other) { return t * other("square") * -0.75; };
  const Wire& t = pair[1].weight;
  const Wire& other = pair[0].weight;
  return {{pair[0].cell - 1, far(t, other)},
          {pair[0].cell, near(t)},
          {pair[1].cell, near(other)},
          {pair[1].cell + 1, far(other, t)}};
}

Wire with_first_axes_swapped(const Wire& x) {
  Dims order = last_axes(x, 0);
  std::swap(order[0], order[1]);
  return permuted(x, order);
}

/// A weighted term for each combination of one tap from each axis. `x` is [N, C, ...], and `images`
/// has the image that each point reads. Each term is [C, points...], and 0 outside the image.
Wires terms_at(const Wire& x, const Wire& images, const std::vector<Taps>& axes) {
  require(std::ssize(axes) == x.rank() - 2, "{} has not {} spatial axes", to_string(x.spec()),
          axes.size());
  const Wire cells = reshaped(with_first_axes_swapped(x),
                              {x.size(1), x.size(0) * x.shape().elements(2, x.rank())});
  const Wire beyond = images.like(static_cast<double>(cells.size(1)));
  Taps corners{{images, {}}};
  for (int axis = 2; const Taps& taps : axes) {
    const std::int64_t size = x.size(axis++);
    Taps more;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps) {
        const Wire is_inside = binary("logical_and", corner.cell > -1,
                                      is_between(tap.cell, 0, static_cast<double>(size - 1)));
        more.push_back({where(is_inside, corner.cell * size + tap.cell, images.like(-1)),
                        corner.weight && tap.weight ? corner.weight * tap.weight : tap.weight});
      }
    }
    corners = std::move(more);
  }
  return collect<Wire>(corners, [&](const Tap& corner) {
    // An index that is out of range gathers 0.
    const Wire values =
        op("gather", {cells, where(corner.cell < 0, beyond, corner.cell)}, AxisOptions{1});
    return corner.weight ? values * corner.weight : values;
  });
}

Wire sum_of(const Wires& terms) {
  return std::accumulate(terms.begin(), terms.end(), Wire(), plus);
}

Wire within_image(const Wire& cell, std::int64_t size, std::string_view padding,
                  bool aligns_corners) {
  if (padding == "zeros") return cell;
  if (padding == "border") return cell("clip", ClipOptions{0, static_cast<double>(size - 1)});
  const std::int64_t period = aligns_corners ? std::max<std::int64_t>(2 * size - 2, 1) : 2 * size;
  const Wire place = binary("mod", cell, period);
  return binary("minimum", place, (aligns_corners ? period : period - 1) - place);
}

Wire lower_grid_sample(const Site& n) {
  const Wire& grid = n[1];
  const int count = n[0].rank() - 2;
  require(count > 0 && grid.rank() == count + 2 && grid.size(-1) == count &&
              grid.size(0) == n[0].size(0),
          "its grid does not fit its input");
  const std::string_view mode =
      n.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string_view padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = n.flag("align_corners");
  std::vector<Taps> axes;
  for (int axis = 0; axis < count; ++axis) {
    const auto size = static_cast<double>(n[0].size(2 + axis));
    // The grid has the last axis first.
    const Wire coordinate =
        item(grid, count + 1, count - 1 - axis) * ((aligns_corners ? size - 1 : size) / 2) +
        (size - 1) / 2;
    Taps taps = mode == "nearest"         ? Taps{{as_cell(coordinate("round")), {}}}
                : mode.ends_with("cubic") ? cubic_taps(coordinate)
                                          : linear_taps(coordinate);
    for (Tap& tap : taps)
      tap.cell = within_image(tap.cell, n[0].size(2 + axis), padding, aligns_corners);
    axes.push_back(taps);
  }
  const Wire x = n[0].is_float() ? n[0] : as_float(n[0]);
  const Wire y =
      with_first_axes_swapped(sum_of(terms_at(x, iota(x, x.size(0), 0, count + 1), axes)));
  return converted(y, n[0].type);
}

Wire lower_affine_grid(const Site& n) {
  const Shape size = integers_of(n[1]);
  const int count = size.rank() - 2;
  require(count > 0 && n[0].shape() == Shape{size[0], count, count + 1},
          "its matrices do not fit its size");
  const std::int64_t points = size.elements(2, size.rank());
  const bool aligns_corners = n.flag("align_corners");
  const Wire plain = constant(n[0], n[0].type, {points, count + 1}, [&](std::int64_t i) {
    const auto [point, column] = std::div(i, std::int64_t{count + 1});
    if (column == count) return 1.0;
    const auto axis = static_cast<int>(size.rank() - 1 - column);
    const std::int64_t cells = point / size.elements(axis + 1, size.rank()) % size[axis];
    const auto cell = static_cast<double>(cells);
    const auto length = static_cast<double>(size[axis]);
    return aligns_corners ? 2 * cell / std::max(length - 1, 1.0) - 1 : (2 * cell + 1) / length - 1;
  });
  Dims shape = size;
  shape.erase(shape.begin() + 1);
  shape.push_back(count);
  return reshaped(op("matmul", {plain, n[0]}, MatmulOptions{.transpose_b = true}), shape);
}

/// The points along one axis of each region: [regions, bins, samples].
struct RegionAxis {
  RegionAxis(const Site& n, int column, std::int64_t bins, std::int64_t size) {
    const bool is_centred =
        n.opset >= 16 && n.choice("coordinate_transformation_mode",
                                  {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const auto end = [&](int at) {
      return with_axis(part(n[1], 1, at, 1), 2) * n.number("spatial_scale", 1) -
             (is_centred ? 0.5 : 0);
    };
    const Wire length = end(column + 2) - end(column);
    const Wire bin = (is_centred ? length : binary("maximum", length, 1)) / bins;
    const std::int64_t ratio = n.integer("sampling_ratio", 0);
    count = ratio > 0 ? expanded(bin.like(static_cast<double>(ratio)), bin.shape())
                      : bin("ceil")("relu");
    const std::int64_t most =
        ratio > 0 || n[1].size(0) == 0 ? ratio : n.builder.measured(count("max", ReduceOptions{}));
    const Wire sample = held_as(iota(bin, std::max<std::int64_t>(most, 1)), bin.type);
    const Wire place = end(column) + held_as(iota(bin, bins, 0, 2), bin.type) * bin +
                       (sample + 0.5) * bin / binary("maximum", count, 1);
    is_sample = sample < count;
    const auto last = static_cast<double>(size - 1);
    const Wire is_near = binary("logical_and", binary("greater_equal", place, -1),
                                binary("less_equal", place, size));
    taps = linear_taps(place("clip", ClipOptions{0, last}));
    for (Tap& tap : taps)
      tap.cell = where(is_near, binary("minimum", tap.cell, last), tap.cell.like(-1));
  }

  Taps taps;
  /// How many samples a region has in each bin, and whether each is one of those.
  Wire count;
  Wire is_sample;
};

Wire lower_roi_align(const Site& n) {
  const std::int64_t regions = n[1].size(0);
  guard_lengths(n[2], n[0].size(0) - 1);
  const RegionAxis rows(n, 1, n.integer("output_height", 1), n[0].size(2));
  const RegionAxis columns(n, 0, n.integer("output_width", 1), n[0].size(3));
  // The points are [regions, row, sample, column, sample].
  const auto down = [](const Wire& x) { return with_axis(with_axis(x, 3), 3); };
  const auto across = [](const Wire& x) { return with_axis(with_axis(x, 1), 1); };
  std::vector<Taps> axes{rows.taps, columns.taps};
  for (Tap& tap : axes[0]) tap = {down(tap.cell), down(tap.weight)};
  for (Tap& tap : axes[1]) tap = {across(tap.cell), across(tap.weight)};
  const Wires terms = terms_at(n[0], reshaped(n[2], {regions, 1, 1, 1, 1}), axes);
  const Wire is_sample = binary("logical_and", down(rows.is_sample), across(columns.is_sample));
  const ReduceOptions over_samples{Dims{3, 5}};
  const Wire count = rows.count * columns.count;
  if (n.choice("mode", {"avg", "max"}) == "avg") {
    return with_first_axes_swapped(
        where(is_sample, sum_of(terms), n[0].like(0))("sum", over_samples) /
        binary("maximum", count, 1));
  }
  // ONNX takes the largest weighted corner, and not the largest interpolated value.
  Wire largest = terms[0];
  for (const Wire& term : std::span(terms).subspan(1)) largest = binary("maximum", largest, term);
  largest = where(is_sample, largest, largest.like(-infinity))("max", over_samples);
  return with_first_axes_swapped(where(count > 0, largest, largest.like(0)));
}

/// The cell that each tap of each window has along one axis, as [taps, windows].
Wire cells_along(const Wire& beside, const std::vector<Reach>& axes, std::size_t axis) {
  std::int64_t taps = 1;
  std::int64_t windows = 1;
  std::int64_t later_taps = 1;
  std::int64_t later_windows = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(axes[i].span() <= axes[i].size + axes[i].before + axes[i].after,
            "its window is larger than its image");
    taps *= axes[i].taps;
    windows *= axes[i].outputs();
    later_taps *= i > axis ? axes[i].taps : 1;
    later_windows *= i > axis ? axes[i].outputs() : 1;
  }
  const Reach& own = axes[axis];
  return constant(beside, ElementType::int64, {taps, windows}, [&](std::int64_t i) {
    return i / windows / later_taps % own.taps * own.dilation +
           i % windows / later_windows % own.outputs() * own.stride - own.before;
  });
}

Wire lower_deform_conv(const Site& n) {
  const Wire& w = n[1];
  const auto count = static_cast<std::int64_t>(n[0].rank() - 2);
  const std::vector<Reach> reaches = stated_reaches(
      n, n[0],
      collect<std::int64_t>(last_axes(w, 2), [&](std::int64_t axis) { return w.size(axis); }));
  const std::int64_t batch = n[0].size(0);
  const std::int64_t sets = n.integer("offset_group", 1);
  const std::int64_t groups = n.integer("group", 1);
  require(sets > 0 && groups > 0, "its groups must be above 0");
  const std::int64_t taps = w.shape().elements(2, w.rank());
  const std::int64_t windows = n[2].shape().elements(2, n[2].rank());
  const Wire offsets = reshaped(n[2], {batch * sets, taps, count, windows});
  std::vector<Taps> axes;
  for (std::int64_t axis = 0; axis < count; ++axis)
    axes.push_back(
        linear_taps(item(offsets, 2, axis) + held_as(cells_along(w, reaches, axis), offsets.type)));
  const Wire x = reshaped(n[0], n[0].shape().with(0, batch * sets).with(1, n[0].size(1) / sets));
  Wire patches = sum_of(terms_at(x, iota(x, batch * sets, 0, 3), axes));
  if (n.optional(4)) patches = patches * reshaped(n[4], {batch * sets, taps, windows});
  const Wire sums = matrix_product(
      reshaped(w, {groups, w.size(0) / groups, w.size(1) * taps}),
      reshaped(with_first_axes_swapped(patches), {batch, groups, w.size(1) * taps, windows}));
  const Wire y = reshaped(sums, n[2].shape().with(1, w.size(0)));
  return n.optional(3) ? y + along(n[3], 1, y.rank()) : y;
}

Wire lower_col2im(const Site& n) {
  const Dims block = integers_of(n[2]);
  const std::int64_t taps = Shape(block).elements();
  require(taps > 0 && n[0].rank() == 3, "it takes 3 axes, and a block that is not empty");
  Dims shape = integers_of(n[1]);
  const std::int64_t cells = Shape(shape).elements();
  shape.insert(shape.begin(), {n[0].size(0), n[0].size(1) / taps});
  const Wire blank = expanded(n[0].like(0), shape);
  const std::vector<Reach> axes = stated_reaches(n, blank, block);
  Wire place = n[1].like(0);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const Wire cell = cells_along(blank, axes, axis);
    const Wire is_inside = binary("logical_and", place > -1,
                                  is_between(cell, 0, static_cast<double>(axes[axis].size - 1)));
    place = where(is_inside, place * axes[axis].size + cell, place.like(-1));
  }
  require(place.size(1) == n[0].size(2), "it has {} blocks, where its image has {}", n[0].size(2),
          place.size(1));
  // The padding all lands in one spare cell at the end.
  const Dims flat{shape[0], shape[1], place.shape().elements()};
  const Wire sums = op("scatter_elements",
                       {expanded(n[0].like(0), {shape[0], shape[1], cells + 1}),
                        expanded(reshaped(place, {-1}), flat), reshaped(n[0], flat)},
                       ScatterOptions{2, ScatterReduction::add});
  return reshaped(part(sums, 2, 0, cells), shape);
}

}  // namespace

void add_sampling(Lowerings& table) {
  table["GridSample"] = lower_grid_sample;
  table["AffineGrid"] = lower_affine_grid;
  table["RoiAlign"] = lower_roi_align;
  table["DeformConv"] = lower_deform_conv;
  table["Col2Im"] = lower_col2im;
}

}  // namespace lockstep::lowering
