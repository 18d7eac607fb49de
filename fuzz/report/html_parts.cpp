#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {
namespace {

std::string colour_of(char mark) {
  if (mark < '0' || mark > '9') return "#8e44d0";
  const int power = std::min(mark - '0', 6);
  return fmt::format("hsl({} 90% {}%)", 48 - 8 * power, 62 - 2 * power);
}

std::string figure_of(const HeatMap::Window& window, const Dims& shape, bool packed) {
  const std::size_t rows = window.rows.size();
  const std::size_t columns = rows == 0 ? 0 : window.rows[0].size();
  // Whole texels, so that the spare lanes of an odd size show.
  const std::size_t height = rows + (packed ? rows % 2 : 0);
  const std::size_t width = columns + (packed ? columns % 2 : 0);
  std::string marks = fmt::format(R"(<rect class="spare" width="{}" height="{}"/>)", width, height);
  std::string grid;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < window.rows[row].size(); ++column) {
      const char mark = window.rows[row][column];
      marks += fmt::format(R"(<rect x="{}" y="{}" width="1" height="1" {}/>)", column, row,
                           mark == HeatMap::right
                               ? R"(class="cell real")"
                               : fmt::format(R"(class="cell" fill="{}")", colour_of(mark)));
    }
  }
  for (std::size_t row = 0; packed && row <= height; row += 2)
    grid += fmt::format("M0 {}h{}", row, width);
  for (std::size_t column = 0; packed && column <= width; column += 2)
    grid += fmt::format("M{} 0v{}", column, height);
  constexpr std::size_t pixels = 18;
  return fmt::format(
      R"(<figure><svg role="img" aria-label="wrong elements" width="{}" viewBox="-.1 -.1 {}.2 {}.2">{})"
      R"({}</svg><figcaption>from {} of {}</figcaption></figure>)",
      pixels * width, width, height, marks,
      packed ? fmt::format(R"(<path class="texel" d="{}"/>)", grid) : "", to_string(window.origin),
      to_string(shape));
}

}  // namespace

std::string escaped(std::string_view text) {
  const std::string shown = printable(text);
  std::string safe;
  for (std::string_view rest = shown; !rest.empty();) {
    // U+FFFE and U+FFFF are good UTF-8, but no XML parser takes them.
    const bool banned = rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf");
    const bool markup = std::string_view("<>&\"'").find(rest[0]) != std::string_view::npos;
    safe += banned   ? "&#xfffd;"
            : markup ? fmt::format("&#{};", int{rest[0]})
                     : std::string(1, rest[0]);
    rest.remove_prefix(banned ? 3 : 1);
  }
  return safe;
}

std::string escaped_lines(std::string_view text) {
  std::string lines;
  for (const std::string_view line : lines_of(text)) lines += escaped(line) + "\n";
  return lines;
}

std::string heat_map_html(const HeatMap& map, bool packed) {
  std::string html;
  for (const HeatMap::Window& window : map.windows) html += figure_of(window, map.shape, packed);

  return html + R"(<p class="faint">)" + (packed ? "Heavy lines are texels." : "") +
         colour_key(colour_of('0'), "just past the bound") +
         colour_key(colour_of('3'), "1,000 times it") +
         colour_key(colour_of('6'), "a million times") +
         colour_key(colour_of(HeatMap::wrong_kind), "NaN or infinity") +
         (packed ? colour_key("var(--line)", "padding") : "") + "</p>";
}

}  // namespace lockstep::fuzz
