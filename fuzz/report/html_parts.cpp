#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view html_style = R"css(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5b6574; --page: #fff; --card: #f3f5f8;
  --line: #d5dae2; --spare: #aab2bf; --good: #1a7f4b; --bad: #c62f2f; --warn: #a86400;
  --bar: #3f74c9; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --faint: #98a2b1; --page: #14181f;
  --card: #1e242e; --line: #39424f; --spare: #596474; --good: #58c98e; --bad: #ff7b72;
  --warn: #e3a64a; --bar: #6c9ff0; } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 72em; margin: 1em auto; padding: 0 1em; overflow-wrap: anywhere;
  -webkit-text-size-adjust: 100%; }
header { border-left: 6px solid; border-radius: 6px; padding: .5em 1em; margin-bottom: .8em;
  background: color-mix(in srgb, currentColor 9%, var(--page)); }
header h1, header p { color: var(--ink); }
h1 { font-size: 1.6em; margin: 0; }
h2 { font-size: 1.2em; margin: 1.3em 0 .4em; border-bottom: 1px solid var(--line); }
h3 { font-size: 1em; margin: .4em 0 .3em; }
p { margin: .3em 0; }
code, pre { font: .9em ui-monospace, monospace; overflow-x: auto; }
p code { white-space: nowrap; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .12em 1em .12em 0; vertical-align: baseline; }
th, .faint, .hint, figcaption { color: var(--faint); font-weight: normal; }
.hint, figcaption { font-size: .9em; }
.hint { margin: .4em 0; }
.tight, .facts th { white-space: nowrap; }
.name { min-width: 13em; }
.paths { min-width: 22em; font-size: .9em; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
td.number { white-space: nowrap; }
.good, .improved { color: var(--good); }
.bad, .drift { color: var(--bad); }
.new, .edited, .missing { color: var(--warn); }
.counts { display: flex; flex-wrap: wrap; gap: .5em; margin: .6em 0; }
.counts div, article { background: var(--card); border-radius: 6px; padding: .3em 1em; }
.counts b { font-size: 1.2em; margin-right: .3em; }
article { border-left: 4px solid var(--bad); margin: .6em 0; }
figure { margin: .8em 0; }
figure.map { display: inline-block; margin: .4em 1.5em 0 0; vertical-align: top; max-width: 100%; }
svg { display: block; max-width: 100%; overflow: visible; }
svg .real { fill: var(--page); }
svg .spare { fill: var(--spare); }
svg .cell { stroke: var(--line); stroke-width: .05; }
svg .texel { stroke: var(--ink); stroke-width: .08; fill: none; }
svg text { fill: var(--faint); font-size: 12px; text-anchor: middle; dominant-baseline: central; }
svg .left { text-anchor: end; }
svg .over { text-anchor: end; fill: var(--ink); stroke: var(--page); stroke-width: 3;
  paint-order: stroke; }
svg .grid { stroke: var(--line); }
svg .limit { stroke: var(--ink); stroke-dasharray: 5 4; }
svg .culprit { stroke: var(--bad); stroke-width: 4; opacity: .45; }
svg .series, svg .dots { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round;
  vector-effect: non-scaling-stroke; }
svg .dots { stroke-width: 5; }
.axes { padding: .8em .8em 0 2.8em; }
.entry { display: inline-block; margin-right: 1em; }
.key { display: inline-block; width: .8em; height: .8em; margin-right: .35em;
  outline: 1px solid var(--line); }
.bar { display: inline-block; width: 9em; height: .7em; margin-right: .6em; background: var(--line);
  border-right: 2px solid var(--bad); }
.bar div { height: 100%; background: var(--bar); }
.chip { display: inline-block; background: var(--card); border-radius: 4px; padding: 0 .5em;
  margin: .12em 0; font-size: .9em; }
.wide { overflow-x: auto; background:
  linear-gradient(var(--page), var(--page)) right / 1em 100% no-repeat local,
  linear-gradient(to left, var(--spare), transparent) right 1px top / .8em 100% no-repeat; }
.wide th, .wide td { overflow-wrap: normal; border-bottom: 1px solid var(--card); }
.wide .name { overflow-wrap: anywhere; }
footer { margin-top: 3em; }
summary { cursor: pointer; }
@media (max-width: 40em) {
  h1 { font-size: 1.3em; }
  header, article { padding: .4em .6em; }
  .facts, .facts tbody, .facts tr, .facts th, .facts td { display: block; padding: 0; }
  .facts tr { margin-bottom: .35em; }
  .facts th { font-size: .85em; white-space: normal; }
  .wide { font-size: .85em; }
  .wide th, .wide td { padding-right: .6em; }
  .name { min-width: 10em; }
  .bar { display: none; }
}
)css";

std::string_view style_of(Outcome outcome) {
  constexpr std::array styles{"good", "bad", "missing"};
  return styles.at(static_cast<int>(outcome));
}

std::string colour_of(char mark) {
  if (mark < '0' || mark > '9') return "#8e44d0";
  const int power = std::min(mark - '0', 6);
  return fmt::format("hsl({} 90% {}%)", 48 - 8 * power, 62 - 2 * power);
}

/// The window as a NumPy slice, such as `[1, 0:24, 16:64]`.
std::string slice_text(const Dims& origin, std::size_t rows, std::size_t columns) {
  Names parts;
  for (const std::int64_t start : origin) {
    const std::size_t after = origin.size() - 1 - parts.size();
    const auto length = static_cast<std::int64_t>(after == 0 ? columns : rows);
    parts.push_back(after < 2 ? fmt::format("{}:{}", start, start + length)
                              : std::to_string(start));
  }
  return "[" + join(parts) + "]";
}

/// Numbers some of the `count` rows or columns of an axis that is drawn `length` cells long.
std::string index_labels(std::int64_t first, std::size_t count, std::size_t length, bool are_rows) {
  const std::size_t stride = count <= 8 ? 2 : count <= 24 ? 4 : 8;
  std::string labels;
  for (std::size_t i = 0; i < count; i += stride) {
    const double percent = 100 * (static_cast<double>(i) + 0.5) / static_cast<double>(length);
    const std::string place = are_rows ? fmt::format(R"(class="left" x="-5" y="{:.1f}%")", percent)
                                       : fmt::format(R"(x="{:.1f}%" y="-9")", percent);
    labels += fmt::format("<text {}>{}</text>", place, first + static_cast<std::int64_t>(i));
  }
  return labels;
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
  if (packed) marks += fmt::format(R"(<path class="texel" d="{}"/>)", grid);

  // The labels lie outside the scaled cells, so that they stay legible on a phone.
  const Dims& origin = window.origin;
  const std::size_t rank = origin.size();
  std::string labels = rank >= 1 ? index_labels(origin[rank - 1], columns, width, false) : "";
  if (rank >= 2) labels += index_labels(origin[rank - 2], rows, height, true);
  const std::size_t digits =
      rank >= 2 ? std::to_string(origin[rank - 2] + std::ssize(window.rows)).size() : 0;
  constexpr std::size_t pixels = 18;
  return fmt::format(
      R"(<figure class="map"><figcaption>{0}</figcaption><div style="padding:18px 0 0 {1}ch">)"
      R"(<svg role="img" aria-label="wrong elements" style="width:{2}px;aspect-ratio:{3}/{4}">)"
      R"(<svg viewBox="0 0 {3} {4}">{5}</svg>{6}</svg></div></figure>)",
      rank == 0 ? "The result, a scalar"
                : fmt::format("Elements {} of the result, whose shape is {}",
                              slice_text(origin, rows, columns), to_string(shape)),
      digits + 1, pixels * width, width, height, marks, labels);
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
  return html + hint(colour_key("var(--page)", "correct") +
                     colour_key(colour_of('0'), "just past the allowed error") +
                     colour_key(colour_of('3'), "1,000 times") +
                     colour_key(colour_of('6'), "a million times or more") +
                     colour_key(colour_of(HeatMap::wrong_kind), "NaN or infinity") +
                     (packed ? colour_key("var(--spare)", "padding") +
                                   "<br>Heavy lines enclose the 2x2 elements that share a texel."
                             : ""));
}

std::string hint(const std::string& html) { return html.empty() ? "" : tag("p", html, "hint"); }

std::string section(const std::string& title, const std::string& html,
                    const std::string& explanation) {
  return html.empty() ? "" : tag("h2", title) + "\n" + hint(explanation) + html + "\n";
}

std::string labelled(std::string_view label, const std::string& text, std::string_view as) {
  if (text.empty()) return "";
  return tag("tr", tag("th", escaped(label)) + tag("td", tag(as, escaped(text)))) + "\n";
}

std::string facts_table(const std::string& rows) {
  return rows.empty() ? "" : tag("table", rows, "facts");
}

std::string heading_row(const Names& texts, const Names& numbers) {
  std::string cells;
  for (const std::string& title : texts) cells += tag("th", escaped(title));
  for (const std::string& title : numbers) cells += tag("th", escaped(title), "number");
  return tag("tr", cells) + "\n";
}

std::string name_cell(std::string_view name, bool is_bad) {
  std::string html;
  for (const char letter : escaped(name)) {
    html += letter;
    if (letter == '/' && html.size() > 1) html += "<wbr>";
  }
  return tag("td", html, is_bad ? "name bad" : "name");
}

std::string wide_table(const std::string& rows) {
  return rows.empty() ? "" : tag("div", tag("table", rows), "wide");
}

std::string colour_key(std::string_view colour, std::string_view meaning) {
  return tag("span",
             fmt::format(R"(<span class="key" style="background:{}"></span>{})", colour, meaning),
             "entry");
}

std::string banner(std::string_view command, std::string_view verdict, Outcome outcome,
                   const std::string& meaning) {
  const std::string_view style = style_of(outcome);
  return tag(
      "header",
      tag("h1", escaped(command) + ": " + tag("span", escaped(verdict), style)) + tag("p", meaning),
      style);
}

std::string outcome_html(Outcome outcome) {
  return tag("span", std::string(name_of(outcome)), style_of(outcome));
}

std::string page(const std::string& html) {
  // The title marks the file as a report, which a later run may replace.
  return R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>lockstep report</title>
)" + tag("style", std::string(html_style)) +
         html + tag("footer", "lockstep " + lockstep_version(), "faint") + "</html>\n";
}

}  // namespace lockstep::fuzz
