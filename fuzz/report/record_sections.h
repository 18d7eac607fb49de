#pragma once

// The parts of a record's page that pages of several records have too.

#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {

/// What "bound" and "ULP" mean, as HTML.
constexpr std::string_view error_terms =
    "The <i>bound</i> is the largest error that a correct engine may make. A <i>ULP</i> is the gap "
    "between neighbouring float32 values; a sum that cancels to near zero can be correct and still "
    "be many ULP off.";

// Each is a section with its title, or nothing. `suffix` is HTML that ends the title.
std::string failures_section(const Record& record, const std::string& suffix,
                             const std::string& advice = "");
std::string changes_section(const Record& record, const std::string& suffix = "");
/// Each op's worst error, beside its bound.
std::string errors_section(const Record& record);
std::string coverage_section(const Record& record, const std::string& suffix = "");

}  // namespace lockstep::fuzz
