#pragma once

// Whole-file input and output. Each function throws FileError with the path and the cause.

#include <string>
#include <string_view>

namespace lockstep {

std::string read_file(const std::string& path);

/// Replaces a regular file in one step, so that a failure leaves the old one whole.
void write_file(const std::string& path, std::string_view contents);

void create_folder(const std::string& path);

}  // namespace lockstep
