#pragma once

#include "fuzz/record/conversion.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

/// For a terminal.
std::string summarise(const ConversionRecord& record, Paint paint = {});
/// One page that needs no other file.
std::string html_page(const ConversionRecord& record);

}  // namespace lockstep::fuzz
