#pragma once

// The parts of a record's page that pages of several records have too.

#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {

std::string outcome_html(Outcome outcome);
std::string failures_html(const Record& record);
/// Each op's worst error, beside its bound.
std::string errors_html(const Record& record);
std::string coverage_html(const Record& record);

}  // namespace lockstep::fuzz
