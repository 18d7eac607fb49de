#include <cmath>

#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {
namespace {

/// A figure with the nodes along it, and powers of ten up it.
class Plot {
 public:
  Plot(const std::vector<NodePrecision>& nodes, int lowest, int highest)
      : nodes_(nodes), lowest_(lowest), highest_(highest) {
    for (int power = lowest; power <= highest; power += 1 + (highest - lowest) / 12) {
      svg_ += fmt::format(
          R"(<path class="grid" d="M{0} {1:.1f}h{2}"/><text x="2" y="{1:.1f}">1e{3}</text>)",
          margin, y_of(std::pow(10.0, power)), width, power);
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!nodes[i].cause) continue;
      svg_ += fmt::format(R"(<path class="culprit" d="M{:.1f} {}v{}"><title>{}</title></path>)",
                          x_of(i), rim, height, escaped(nodes[i].name + " " + nodes[i].message));
    }
  }

  Plot& limit(double value, const std::string& label) {
    svg_ += fmt::format(
        R"(<path class="limit" d="M{0} {1:.1f}h{2}"/><text x="{3}" y="{4:.1f}">{5}</text>)", margin,
        y_of(value), width, margin + 4, y_of(value) - 3, label);
    return *this;
  }

  /// A value of 0 leaves a gap, and one that is not finite lies along the top.
  Plot& line(std::string_view colour, const std::string& label, auto figure) {
    std::string path;
    bool is_joined = false;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const double value = std::invoke(figure, nodes_[i]);
      if (value > 0)
        path += fmt::format("{}{:.1f} {:.1f}h0", is_joined ? 'L' : 'M', x_of(i), y_of(value));
      is_joined = value > 0;
    }
    svg_ += fmt::format(R"svg(<path class="series" style="stroke:var(--{})" d="{}"/>)svg", colour,
                        path);
    key_ += fmt::format(R"svg(<span class="key" style="background:var(--{})"></span>{})svg", colour,
                        label);
    return *this;
  }

  std::string html(const std::string& caption) const {
    return tag(
        "figure",
        fmt::format(
            R"(<svg viewBox="0 0 {0} {1}" width="{0}" role="img" aria-label="{2}">{3}</svg>)",
            margin + width, height + 2 * rim, caption, svg_) +
            tag("figcaption",
                caption + key_ +
                    R"svg(<span class="key" style="background:var(--bad)"></span>kept in float32)svg"));
  }

 private:
  static constexpr int margin = 40;
  static constexpr int rim = 14;
  static constexpr int width = 960;
  static constexpr int height = 220;

  double x_of(std::size_t node) const {
    return margin + width * (static_cast<double>(node) + 0.5) / static_cast<double>(nodes_.size());
  }
  double y_of(double value) const {
    return rim +
           height * std::clamp((highest_ - std::log10(value)) / (highest_ - lowest_), 0.0, 1.0);
  }

  const std::vector<NodePrecision>& nodes_;
  int lowest_;
  int highest_;
  std::string svg_;
  std::string key_;
};

}  // namespace

std::string precision_plots(const PrecisionRecord& record) {
  const auto largest = [](auto range) {
    return [range](const NodePrecision& node) {
      return (node.*range).value_or(ValueRange()).largest();
    };
  };
  Plot ranges(record.nodes, -8, 8);
  if (record.format == FloatFormat::float16) {
    ranges.limit(largest_finite(record.format), "float16 ends")
        .limit(smallest_normal(record.format), "float16 loses digits");
  }
  return Plot(record.nodes, -7, 1)
             .limit(record.tolerance, "tolerance")
             .line("faint", "effect on the outputs", &NodePrecision::effect)
             .line("warn", "so far, all narrow", &NodePrecision::error_so_far)
             .line("bar", "so far, mixed", &NodePrecision::error_when_mixed)
             .html("Error") +
         ranges.line("faint", "weights", largest(&NodePrecision::weights))
             .line("bar", "results", largest(&NodePrecision::values))
             .html("Largest magnitude");
}

}  // namespace lockstep::fuzz
