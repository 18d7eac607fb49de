#include <cmath>

#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {

std::string histogram_html(ErrorHistogram histogram) {
  for (auto* shares : {&histogram.got, &histogram.simulated}) shares->resize(ErrorHistogram::bins);
  // Widths are percentages, so that the text keeps its size on a phone.
  constexpr double pitch = 100.0 / ErrorHistogram::bins;
  constexpr double height = 120;
  const double tallest =
      std::max({std::ranges::max(histogram.got), std::ranges::max(histogram.simulated), 1e-9});
  const auto bar = [&](double x, double share, std::string_view colour) {
    // A few wrong elements among millions must still show.
    const double size = share > 0 ? std::max(height * share / tallest, 2.0) : 0;
    return fmt::format(
        R"svg(<rect x="{:.1f}%" y="{:.1f}" width="{:.1f}%" height="{:.1f}" fill="var(--{})"/>)svg",
        x, height - size, 0.4 * pitch, size, colour);
  };
  std::string marks;
  for (const double part : {0.0, 0.5, 1.0}) {
    marks += fmt::format(
        R"(<line class="grid" x2="100%" y1="{0}" y2="{0}"/><text class="left" x="-5" y="{0}">{1:.0f}%</text>)",
        height * (1 - part), 100 * tallest * part);
  }
  for (int bin = 0; bin < ErrorHistogram::bins; ++bin) {
    marks += bar((bin + 0.1) * pitch, histogram.simulated.at(bin), "bar") +
             bar((bin + 0.5) * pitch, histogram.got.at(bin), "bad");
    if (bin % 2 == 0 && bin > 0) {
      marks += fmt::format(R"(<text x="{:.1f}%" y="{}">{:g}</text>)", bin * pitch, height + 12,
                           std::ldexp(1, bin - 4));
    }
  }
  marks += fmt::format(R"(<text x="50%" y="{}">error, in standard deviations of rounding</text>)",
                       height + 30);
  const std::string svg = fmt::format(
      R"(<svg role="img" aria-label="sizes of errors" width="480" height="{}">{}</svg>)",
      height + 40, marks);
  return tag("figure", tag("figcaption",
                           "The share of elements with each size of error. A correct engine errs "
                           "no more than simulated rounding does.<br>" +
                               colour_key("var(--bar)", "simulated rounding") +
                               colour_key("var(--bad)", "the engine")) +
                           tag("div", svg, "axes"));
}

}  // namespace lockstep::fuzz
