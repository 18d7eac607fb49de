#include "fuzz/report/plot.h"

#include <cmath>

namespace lockstep::fuzz {

Plot::Plot(std::size_t nodes, int lowest, int highest)
    : nodes_(nodes), lowest_(lowest), highest_(highest) {
  for (int power = lowest; power <= highest; power += 1 + (highest - lowest) / 12) {
    background_ += fmt::format(R"(<line class="grid" x2="100%" y1="{0:.1f}" y2="{0:.1f}"/>)"
                               R"(<text class="left" x="-5" y="{0:.1f}">1e{1}</text>)",
                               y_of(std::pow(10.0, power)), power);
  }
  // At most six round numbers, which a phone has room for.
  std::size_t stride = 1;
  for (int i = 0; nodes / stride > 6; ++i) stride = i % 3 == 1 ? stride * 5 / 2 : stride * 2;
  for (std::size_t number = stride; number <= nodes; number += stride) {
    background_ += fmt::format(R"(<line class="grid" x1="{0:.2f}%" x2="{0:.2f}%" y2="{1}"/>)"
                               R"(<text x="{0:.2f}%" y="{2}">{3}</text>)",
                               x_of(number - 1), height, height + 12, number);
  }
  background_ +=
      fmt::format(R"(<text x="50%" y="{}">node, by its # in the table below</text>)", height + 30);
}

void Plot::mark(std::size_t node, const std::string& title) {
  has_marks_ = true;
  background_ += fmt::format(
      R"(<line class="culprit" x1="{0:.2f}%" x2="{0:.2f}%" y2="{1}"><title>{2}</title></line>)",
      x_of(node), height, escaped(title));
}

Plot& Plot::limit(double value, const std::string& label) {
  limits_ += fmt::format(R"(<line class="limit" x2="100%" y1="{0:.1f}" y2="{0:.1f}"/>)"
                         R"(<text class="over" x="100%" y="{1:.1f}">{2}</text>)",
                         y_of(value), y_of(value) - 9, label);
  return *this;
}

Plot& Plot::line(std::string_view colour, const std::string& label,
                 std::span<const double> values) {
  const auto is_drawn = [&](std::size_t i) { return i < values.size() && values[i] != 0; };
  std::string path;
  std::string dots;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_drawn(i)) continue;
    const bool is_joined = i > 0 && is_drawn(i - 1);
    std::string& part = is_joined || is_drawn(i + 1) ? path : dots;
    part += fmt::format("{}{:.2f} {:.1f}h0", is_joined ? 'L' : 'M', x_of(i), y_of(values[i]));
  }
  lines_ += fmt::format(
      R"svg(<g style="stroke:var(--{})"><path class="series" d="{}"/><path class="dots" d="{}"/></g>)svg",
      colour, path, dots);
  key_ += colour_key(fmt::format("var(--{})", colour), label);
  return *this;
}

std::string Plot::html(const std::string& caption, std::string_view marks) const {
  const std::string svg = fmt::format(
      R"(<svg width="100%" height="{0}" role="img" aria-label="{1}">{2})"
      R"(<svg height="{3}" viewBox="0 0 100 {3}" preserveAspectRatio="none">{4}</svg>{5}</svg>)",
      height + 40, caption, background_, height, lines_, limits_);
  return tag("figure", tag("figcaption", tag("b", caption) + "<br>" + key_ +
                                             (has_marks_ ? colour_key("var(--bad)", marks) : "")) +
                           tag("div", svg, "axes"));
}

double Plot::x_of(std::size_t node) const {
  return 100 * (static_cast<double>(node) + 0.5) / static_cast<double>(nodes_);
}

double Plot::y_of(double value) const {
  if (!std::isfinite(value)) return 0;
  return height * std::clamp((highest_ - std::log10(value)) / (highest_ - lowest_), 0.0, 1.0);
}

}  // namespace lockstep::fuzz
