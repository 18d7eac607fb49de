#pragma once

// What every HTML page is made of.

#include "common/base/text.h"
#include "fuzz/report/html_style.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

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

inline std::string page(const std::string& html) {
  return R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>lockstep report</title>
)" + tag("style", std::string(html_style)) +
         html + "</html>\n";
}

}  // namespace lockstep::fuzz
