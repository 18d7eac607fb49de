#pragma once

// What every HTML page is made of.

#include "common/base/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

constexpr std::string_view html_style = R"css(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #66707f; --page: #fff; --card: #f3f5f8;
  --line: #d5dae2; --good: #1a7f4b; --bad: #c62f2f; --warn: #a86400; --bar: #3f74c9; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --faint: #98a2b1; --page: #14181f;
  --card: #1e242e; --line: #39424f; --good: #58c98e; --bad: #ff7b72; --warn: #e3a64a; } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 68em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.6em; margin-bottom: .4em; }
h2 { font-size: 1.2em; margin-top: 2em; border-bottom: 1px solid var(--line); }
h3 { font-size: 1em; margin: .8em 0 .3em; }
p { margin: .3em 0; }
code, pre { font: .9em ui-monospace, monospace; overflow-x: auto; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .12em 1em .12em 0; vertical-align: top; }
th, .faint, figcaption { color: var(--faint); font-weight: normal; }
th, .tight { white-space: nowrap; }
.name { min-width: 10em; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.good, .improved { color: var(--good); }
.bad, .drift { color: var(--bad); }
.new, .edited, .missing { color: var(--warn); }
.counts { display: flex; flex-wrap: wrap; gap: .8em; margin: 1em 0; }
.counts div, article { background: var(--card); border-radius: 6px; padding: .5em 1em; }
.counts b { display: block; font-size: 1.5em; }
article { border-left: 4px solid var(--bad); margin: 1em 0; }
figure { display: inline-block; margin: .6em 1.5em .3em 0; vertical-align: top; max-width: 100%; }
svg { display: block; max-width: 100%; height: auto; }
svg .real { fill: var(--page); }
svg .spare { fill: var(--line); }
svg .cell { stroke: var(--line); stroke-width: .05; }
svg .texel { stroke: var(--ink); stroke-width: .08; fill: none; }
svg text { fill: var(--faint); font-size: 11px; }
svg .grid { stroke: var(--line); }
svg .limit { stroke: var(--ink); stroke-dasharray: 5 4; }
svg .culprit { stroke: var(--bad); stroke-width: 4; opacity: .35; }
svg .series { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.key { display: inline-block; width: .8em; height: .8em; margin: 0 .2em 0 .7em; }
.bar { width: 11em; height: .7em; margin-top: .4em; background: var(--card);
  border-right: 2px solid var(--bad); }
.bar div { height: 100%; background: var(--bar); }
.chip { display: inline-block; background: var(--card); border-radius: 4px; padding: 0 .5em;
  margin: .12em 0; font-size: .9em; }
.wide { overflow-x: auto; }
footer { margin-top: 3em; }
summary { cursor: pointer; }
)css";

/// An element around what is already HTML.
inline std::string tag(std::string_view name, const std::string& html,
                       std::string_view style = "") {
  return style.empty() ? fmt::format("<{0}>{1}</{0}>", name, html)
                       : fmt::format(R"(<{0} class="{2}">{1}</{0}>)", name, html, style);
}

/// Nothing, if it has no content.
inline std::string section(const std::string& title, const std::string& html,
                           std::string_view wrapper = "div") {
  return html.empty() ? "" : tag("h2", title) + "\n" + tag(wrapper, html) + "\n";
}

inline std::string labelled(std::string_view label, const std::string& text,
                            std::string_view as = "span") {
  return text.empty()
             ? ""
             : tag("tr", tag("th", escaped(label)) + tag("td", tag(as, escaped(text)))) + "\n";
}

/// A square of the colour, for the key to a figure.
inline std::string colour_key(std::string_view colour, std::string_view meaning) {
  return fmt::format(R"(<span class="key" style="background:{}"></span>{})", colour, meaning);
}

inline std::string page(const std::string& html) {
  return R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>lockstep report</title>
)" + tag("style", std::string(html_style)) +
         html + tag("footer", "lockstep " + lockstep_version(), "faint") + "</html>\n";
}

}  // namespace lockstep::fuzz
