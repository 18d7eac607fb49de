// Resize, axis by axis: each is a few gathers, with weights that are worked out here.

#include "common/base/numeric.h"
#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// One axis that is resized.
struct Stretch {
  int axis;
  double from;
  std::int64_t to;
  double scale;
  /// The region of interest, as shares of the axis.
  double start = 0;
  double end = 1;
  /// What an antialiasing filter goes by, if not the scale.
  std::optional<double> filter_scale;
};

class Resizer {
 public:
  /// Before opset 11 no attribute names the rule.
  explicit Resizer(const Site& n)
      : n_(n),
        mode_(n.choice("mode", {"nearest", "linear", "cubic"})),
        reads_early_otherwise_(n.opset < 11 && n.builder.reads_otherwise(Ambiguity::early_resize)),
        rule_(n.opset < 11
                  ? (reads_early_otherwise_ && mode_ != "nearest" ? "half_pixel" : "asymmetric")
                  : n.choice("coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                              "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                              "tf_crop_and_resize"})),
        rounding_(
            n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_a_(n.number("cubic_coeff_a", -0.75)),
        excludes_outside_(n.flag("exclude_outside")) {}

  bool crops() const { return rule_ == "tf_crop_and_resize"; }

  Wire resized(const Wire& x, const Stretch& s) const {
    if (s.scale == 1 && s.start == 0 && s.end == 1 && rule_ != "tf_half_pixel_for_nn") return x;
    require(s.from > 0 || s.to == 0, "an empty axis cannot grow");
    if (mode_ == "nearest") {
      return however_rounded(s, [&](double doubt) {
        return taken(x, s, [&](std::int64_t i) { return nearest(s, i, doubt); });
      });
    }
    const double shrink =
        n_.flag("antialias") ? std::min(s.filter_scale.value_or(s.scale), 1.0) : 1;
    const double reach = std::ceil((mode_ == "cubic" ? 2 : 1) / shrink);
    require(reach <= 1 << 12 && reach * static_cast<double>(s.to) <= 1 << 22,
            "an axis of {} would take too many weights", s.to);
    const auto place = [&](std::int64_t i, int tap) {
      return std::floor(source(s, i)) - reach + 1 + tap;
    };
    const auto weight = [&](std::int64_t i, int tap) {
      const bool is_outside = place(i, tap) < 0 || place(i, tap) >= s.from;
      return is_outside && excludes_outside_
                 ? 0
                 : kernel(std::abs(place(i, tap) - source(s, i)) * shrink);
    };
    const int taps = 2 * static_cast<int>(reach);
    std::vector<double> totals;
    Wire total;
    for (int tap = 0; tap < taps; ++tap) {
      const Wire values = taken(x, s, [&](std::int64_t i) { return place(i, tap); });
      for (auto i = std::ssize(totals); i < s.to; ++i) {
        totals.push_back(0);
        for (int each = 0; each < taps; ++each) totals.back() += weight(i, each);
      }
      total = plus(total, values * table(x, s, x.type, [&](std::int64_t i) {
                            return weight(i, tap) / totals[i];
                          }));
    }
    return total;
  }

  Wire extrapolated(const Wire& y, const Stretch& s) const {
    return however_rounded(s, [&](double doubt) {
      const Wire is_inside = table(y, s, ElementType::boolean, [&](std::int64_t i) {
        return source(s, i) + doubt >= 0 && source(s, i) + doubt <= s.from - 1;
      });
      return where(is_inside, y, y.like(n_.number("extrapolation_value", 0)));
    });
  }

 private:
  using Entries = std::function<double(std::int64_t)>;

  /// An engine works out coordinates in floats, and so may land on either side of a tie, unless
  /// every number on the way is a float. `result` takes what is added to each coordinate.
  Wire however_rounded(const Stretch& s, const std::function<Wire(double)>& result) const {
    const auto is_power_of_two = [](double x) { return x == std::exp2(std::round(std::log2(x))); };
    const double steps = s.scale * s.from - 1;
    const bool is_exact = crops() || rule_ == "align_corners"
                              ? is_power_of_two(steps) &&
                                    is_power_of_two(s.scale * s.from / static_cast<double>(s.to))
                              : is_power_of_two(s.scale) && rule_ != "half_pixel_symmetric";
    if (is_exact || !n_.builder.is_literal()) return result(0);
    const double doubt = 0x1p-20 * s.from;
    return n_.builder.either(result(0), n_.builder.either(result(-doubt), result(doubt)));
  }

  static Wire table(const Wire& x, const Stretch& s, ElementType type, const Entries& entry) {
    return along(constant(x, type, {s.to}, entry), s.axis, x.rank());
  }

  static Wire taken(const Wire& x, const Stretch& s, const Entries& place) {
    const Wire places = constant(x, ElementType::int64, {s.to}, [&](std::int64_t i) {
      return std::clamp(place(i), 0.0, s.from - 1);
    });
    return op("gather", {x, places}, AxisOptions{s.axis});
  }

  /// The coordinate in x of an element of the result.
  double source(const Stretch& s, std::int64_t index) const {
    const auto at = static_cast<double>(index);
    const double width = s.scale * s.from;
    const double centred = (at + 0.5) / s.scale - 0.5;
    if (rule_ == "asymmetric") return at / s.scale;
    if (rule_ == "tf_half_pixel_for_nn") return centred + 0.5;
    if (rule_ == "pytorch_half_pixel") return s.to > 1 ? centred : 0;
    if (rule_ == "half_pixel_symmetric")
      return centred + s.from / 2 * (1 - static_cast<double>(s.to) / width);
    if (rule_ == "align_corners") return s.to > 1 ? at * (s.from - 1) / (width - 1) : 0;
    if (!crops()) return centred;
    return (s.start + (s.end - s.start) * (s.to > 1 ? at / (width - 1) : 0.5)) * (s.from - 1);
  }

  double nearest(const Stretch& s, std::int64_t index, double doubt) const {
    // A scale is a float32, so a coordinate is no finer than that: 3 / 0.33333334 is 9.
    const double at = to_float(source(s, index) + doubt);
    if (n_.opset < 11)
      return s.scale < 1 && !reads_early_otherwise_ ? std::ceil(at) : std::floor(at);
    if (rounding_ == "round_prefer_floor") return std::ceil(at - 0.5);
    return rounding_ == "ceil" ? std::ceil(at) : std::floor(rounding_ == "floor" ? at : at + 0.5);
  }

  /// A triangle, or Keys's cubic.
  double kernel(double d) const {
    const double a = cubic_a_;
    if (mode_ == "linear") return std::max(1 - d, 0.0);
    return d <= 1  ? ((a + 2) * d - a - 3) * d * d + 1
           : d < 2 ? ((d - 5) * d + 8) * d * a - 4 * a
                   : 0;
  }

  const Site& n_;
  std::string_view mode_;
  bool reads_early_otherwise_;
  std::string_view rule_;
  std::string_view rounding_;
  double cubic_a_;
  bool excludes_outside_;
};

std::vector<double> numbers_in(const Wire& list) {
  return list ? numbers_of(list) : std::vector<double>();
}

void keep_aspect_ratio(const Site& n, std::vector<Stretch>& stretches) {
  const auto policy =
      n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || stretches.empty()) return;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& s : stretches) {
    s.scale = policy == "not_larger" ? least.scale : most.scale;
    s.to = std::llround(s.scale * s.from);
  }
}

std::vector<Stretch> stretches_of(const Site& n, bool crops) {
  const Wire& x = n[0];
  const Dims axes = n.integers("axes", last_axes(x, 0));
  const auto scales = n.has("scales") ? n.attribute("scales").numbers
                                      : numbers_in(n.optional(n.opset < 11 ? 1 : 2));
  const std::vector<double> sizes = numbers_in(n.optional(3));
  const std::vector<double> region = crops ? numbers_of(n[1]) : std::vector<double>();
  require((sizes.empty() ? scales : sizes).size() == axes.size() &&
              (!crops || region.size() == 2 * axes.size()),
          "its scales, sizes or region are not for {} axes", axes.size());
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto from = static_cast<double>(x.size(axes[i]));
    // In float32, where 10 times 0.7 is 7.
    const double to = sizes.empty() ? std::floor(to_float(from * scales[i])) : sizes[i];
    require(to >= 0 && to <= 1 << 24 && (from > 0 || to == 0), "an axis of {} cannot become {}",
            from, to);
    Stretch& s =
        stretches.emplace_back(Stretch{x.resolved(axes[i]), from, static_cast<std::int64_t>(to),
                                       from == 0       ? 1
                                       : sizes.empty() ? scales[i]
                                                       : to / from});
    if (crops) std::tie(s.start, s.end) = std::tie(region[i], region[i + axes.size()]);
  }
  if (!sizes.empty()) keep_aspect_ratio(n, stretches);
  const std::vector<std::string>& rule = n.attribute("coordinate_transformation_mode").texts;
  const bool is_by_corners = crops || std::ranges::count(rule, "align_corners") > 0;
  for (Stretch& s : stretches) {
    const double whole = s.from > 0 && s.to > 0 ? static_cast<double>(s.to) / s.from : s.scale;
    if (whole == s.scale || std::ranges::count(rule, "half_pixel_symmetric") > 0) continue;
    if (n.builder.reads_otherwise(Ambiguity::resized_length)) {
      s.scale = whole;
    } else if (is_by_corners && n.builder.reads_otherwise(Ambiguity::corner_length)) {
      s.filter_scale = std::exchange(s.scale, whole);
    }
  }
  return stretches;
}

Wire lower_resize(const Site& n) {
  const Resizer resizer(n);
  const std::vector<Stretch> stretches = stretches_of(n, resizer.crops());
  const bool mixes = n.choice("mode", {"nearest", "linear", "cubic"}) != "nearest";
  Wire y = mixes && !n[0].is_float() ? as_float(n[0]) : n[0];
  if (mixes && !n[0].is_float()) {
    guard_against_halves(n[0]);
    if (size_of(n[0].type) >= 4) guard_fits_float(n[0]);
  }
  // An engine may weigh even an axis that keeps its size.
  if (mixes && n.builder.is_literal()) y = y * 1;
  for (const Stretch& s : stretches) y = resizer.resized(y, s);
  for (const Stretch& s : stretches) y = resizer.crops() ? resizer.extrapolated(y, s) : y;
  return y.type == n[0].type ? y : quantised(y, {}, n[0].type);
}

}  // namespace

void add_resampling(Lowerings& table) { table["Resize"] = table["Upsample"] = lower_resize; }

}  // namespace lockstep::lowering
