#pragma once

// What every HTML page is made of.

#include "common/base/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

/// An element around what is already HTML.
inline std::string tag(std::string_view name, const std::string& html,
                       std::string_view style = "") {
  return style.empty() ? fmt::format("<{0}>{1}</{0}>", name, html)
                       : fmt::format(R"(<{0} class="{2}">{1}</{0}>)", name, html, style);
}

/// A paragraph that explains what follows. Its text is HTML, and never a user's.
std::string hint(const std::string& html);

/// Nothing, if it has no content. `explanation` becomes a hint.
std::string section(const std::string& title, const std::string& html,
                    const std::string& explanation = "");

/// A row for `facts_table`, or nothing if it has no text.
std::string labelled(std::string_view label, const std::string& text, std::string_view as = "span");
/// On a phone, each label stands above its text.
std::string facts_table(const std::string& rows);

/// Headings for columns of text, and then for columns of numbers.
std::string heading_row(const Names& texts, const Names& numbers = {});
/// A long name wraps after its slashes.
std::string name_cell(std::string_view name, bool is_bad = false);
/// It scrolls sideways on a narrow screen, so that the page does not.
std::string wide_table(const std::string& rows);

/// A square of the colour, for the key to a figure.
std::string colour_key(std::string_view colour, std::string_view meaning);

/// The top of a page: a verdict in the colour of its outcome, and HTML that says what it means.
std::string banner(std::string_view command, std::string_view verdict, Outcome outcome,
                   const std::string& meaning);
std::string outcome_html(Outcome outcome);

std::string page(const std::string& html);

}  // namespace lockstep::fuzz
