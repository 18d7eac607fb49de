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

/// `verbose` adds what was measured, and cuts no list of ops short.
enum class Detail : std::uint8_t { brief, verbose };

/// What a command knows of a finding's case, beyond what the finding holds.
struct CaseContext {
  /// Shown in brief, if it is small. A campaign's finding holds its own shrunk case.
  const Case* test_case = nullptr;
  std::string shrink_command;
};

// For a terminal. Each ends in a newline, unless it is empty.
std::string describe(const Finding& finding, Paint paint = {}, const CaseContext& context = {});
/// At most `most` of each kind.
std::string describe(const Changes& changes, std::size_t most, Paint paint = {});
std::string summarise(const Record& record, Paint paint = {}, Detail detail = Detail::brief);
std::string summarise(const PrecisionRecord& record, Paint paint = {});

/// `1 case`, `2 cases`
std::string count_text(std::int64_t count, std::string_view noun);
/// `step 2 (conv2d) of the node "blur"`
std::string step_text(std::int64_t step, const std::string& op, const std::string& node = "");

/// `gl is wrong at step 2 (matmul), with the kernel paths matmul.packed`
std::string headline(const Finding& finding);
/// The compiler passes that the failure needs, or "" if the uncompiled steps are wrong too.
std::string passes_text(const Finding& finding);

/// `on gl, at step 2 (conv2d): its result reaches 136,689; float16 ends at 65,504`
std::string headline(const Loss& loss);
/// How many such steps there are, and of which ops. Each is "" if there is none.
std::string unproven_text(const Tally& tally, Detail detail = Detail::verbose);
std::string statistical_text(const Tally& tally, Detail detail = Detail::verbose);
/// The first few unproven steps, each with its reason.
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
