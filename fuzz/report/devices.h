#pragma once

#include "fuzz/record/devices.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

/// For a terminal: `suite  passed  439 cases`, and what else there is to say of the run.
std::string status_line(const NamedRecord& run, std::size_t name_width, Paint paint = {});
/// For a terminal: each device's status, and which of them fail what.
std::string summarise_devices(std::span<const NamedRecord> devices, Paint paint = {});

// Each is one page that needs no other file.
std::string html_page(const Qualification& qualification);
std::string devices_page(std::span<const NamedRecord> devices);

}  // namespace lockstep::fuzz
