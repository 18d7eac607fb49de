#include "common/base/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

std::string histogram_html(ErrorHistogram histogram) {
  for (auto* shares : {&histogram.got, &histogram.simulated}) shares->resize(ErrorHistogram::bins);
  constexpr int pitch = 36;
  constexpr double height = 120;
  const double tallest =
      std::max({std::ranges::max(histogram.got), std::ranges::max(histogram.simulated), 1e-9});
  const auto bar = [&](int x, double share, std::string_view colour) {
    // A few wrong elements among millions must still show.
    const double size = share > 0 ? std::max(height * share / tallest, 2.0) : 0;
    return fmt::format(
        R"svg(<rect x="{}" y="{:.1f}" width="14" height="{:.1f}" fill="var(--{})"/>)svg", x,
        height - size, size, colour);
  };
  std::string marks;
  for (int bin = 0; bin < ErrorHistogram::bins; ++bin) {
    marks += bar(bin * pitch + 4, histogram.simulated.at(bin), "bar") +
             bar(bin * pitch + 18, histogram.got.at(bin), "bad");
    if (bin > 0) {
      marks += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{:g}</text>)", bin * pitch,
                           height + 14, std::ldexp(1, bin - 4));
    }
  }
  return fmt::format(
      R"(<figure><svg role="img" aria-label="sizes of errors" width="{0}" viewBox="0 0 {0} {1}">{2})"
      R"(</svg><figcaption>Elements by their error, in standard deviations:)"
      R"svg(<span class="key" style="background:var(--bar)"></span>simulated rounding)svg"
      R"svg(<span class="key" style="background:var(--bad)"></span>the engine</figcaption></figure>)svg",
      ErrorHistogram::bins * pitch, height + 18, marks);
}

}  // namespace lockstep::fuzz
