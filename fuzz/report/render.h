#pragma once

// A record as a report, for people and for CI servers. Whatever came from a file stays text in
// each.

#include "fuzz/record/precision.h"
#include "fuzz/record/record.h"

namespace lockstep::fuzz {

/// Colours for a terminal, or none.
struct Paint {
  bool on = false;

  std::string bad(std::string_view text) const { return with("1;31", text); }
  std::string good(std::string_view text) const { return with("32", text); }
  std::string notable(std::string_view text) const { return with("33", text); }
  std::string with(std::string_view code, std::string_view text) const;
};

// For a terminal. Each ends in a newline, unless it is empty.
std::string describe(const Finding& finding, Paint paint = {});
/// At most `most` of each kind.
std::string describe(const Changes& changes, std::size_t most, Paint paint = {});
std::string summarise(const Record& record, Paint paint = {});
std::string summarise(const PrecisionRecord& record, Paint paint = {});

/// `gl is wrong at step 2 (matmul), by matmul.packed`
std::string headline(const Finding& finding);
/// The passes that it needs, or "" if it is wrong step by step.
std::string passes_text(const Finding& finding);

/// `on gl, at step 2 (conv2d): its result reaches 136,689; float16 ends at 65,504`
std::string headline(const Loss& loss);
/// `3 steps: prod 2, mod 1`, or "" if every step is proved.
std::string unproven_text(const Tally& tally);
std::string statistical_text(const Tally& tally);
/// `step 2 (prod) on cpu, gl`, for the first few.
std::string unproven_text(const Verdict& verdict);

/// One page that needs no other file.
std::string html_page(const Record& record);
std::string html_page(const PrecisionRecord& record);
/// For a study of precision that could not be made.
std::string html_page(const std::vector<Gap>& gaps);
std::string junit_xml(const Record& record);

/// `text` as the content of an element or an attribute, in HTML or XML.
std::string escaped(std::string_view text);
/// The same, with its line breaks kept.
std::string escaped_lines(std::string_view text);

/// A figure for each window, and a key. For a packed engine, it has the grid of 2x2 texels.
std::string heat_map_html(const HeatMap& map, bool packed);
/// An engine's errors, beside those of simulated rounding.
std::string histogram_html(ErrorHistogram histogram);

}  // namespace lockstep::fuzz
