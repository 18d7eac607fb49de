#include "fuzz/report/plot.h"

#include <cmath>

namespace lockstep::fuzz {

Plot::Plot(std::size_t nodes, int lowest, int highest)
    : nodes_(nodes), lowest_(lowest), highest_(highest) {
  for (int power = lowest; power <= highest; power += 1 + (highest - lowest) / 12) {
    svg_ += fmt::format(
        R"(<path class="grid" d="M{0} {1:.1f}h{2}"/><text x="2" y="{1:.1f}">1e{3}</text>)", margin,
        y_of(std::pow(10.0, power)), width, power);
  }
}

void Plot::mark(std::size_t node, const std::string& title) {
  svg_ += fmt::format(R"(<path class="culprit" d="M{:.1f} {}v{}"><title>{}</title></path>)",
                      x_of(node), rim, height, escaped(title));
}

Plot& Plot::limit(double value, const std::string& label) {
  svg_ += fmt::format(
      R"(<path class="limit" d="M{0} {1:.1f}h{2}"/><text x="{3}" y="{4:.1f}">{5}</text>)", margin,
      y_of(value), width, margin + 4, y_of(value) - 3, label);
  return *this;
}

Plot& Plot::line(std::string_view colour, const std::string& label,
                 std::span<const double> values) {
  std::string path;
  bool is_joined = false;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] > 0)
      path += fmt::format("{}{:.1f} {:.1f}h0", is_joined ? 'L' : 'M', x_of(i), y_of(values[i]));
    is_joined = values[i] > 0;
  }
  svg_ +=
      fmt::format(R"svg(<path class="series" style="stroke:var(--{})" d="{}"/>)svg", colour, path);
  key_ += colour_key(fmt::format("var(--{})", colour), label);
  return *this;
}

std::string Plot::html(const std::string& caption, std::string_view marks) const {
  const std::string svg =
      fmt::format(R"(<svg viewBox="0 0 {0} {1}" width="{0}" role="img" aria-label="{2}">{3}</svg>)",
                  margin + width, height + 2 * rim, caption, svg_);
  return tag("figure", svg + tag("figcaption", caption + key_ + colour_key("var(--bad)", marks)));
}

double Plot::x_of(std::size_t node) const {
  return margin + width * (static_cast<double>(node) + 0.5) / static_cast<double>(nodes_);
}

double Plot::y_of(double value) const {
  return rim + height * std::clamp((highest_ - std::log10(value)) / (highest_ - lowest_), 0.0, 1.0);
}

}  // namespace lockstep::fuzz
