#pragma once

// The rows of a run's summary on a terminal.

#include "common/base/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

inline std::string summary_row(std::string_view label, const std::string& text) {
  return fmt::format("{:<11} {}\n", label, text);
}

/// One row for each engine whose text is not empty, with the label on the first.
std::string engine_rows(const Record& record, std::string_view label, auto text_for) {
  std::string rows;
  for (const EngineSummary& engine : record.engines) {
    const std::string text = text_for(engine);
    if (text.empty()) continue;
    rows += summary_row(rows.empty() ? label : "",
                        fmt::format("{:<4} {}", printable(engine.name), text));
  }
  return rows;
}

/// What the run measured. Nothing in these rows limits what a pass means.
std::string measurement_rows(const Record& record);

}  // namespace lockstep::fuzz
