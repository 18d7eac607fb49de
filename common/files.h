#pragma once

// Whole-file input and output. Each function throws FileError with the path and the cause.

#include <cstdint>
#include <string>
#include <string_view>

#include "common/text.h"

namespace lockstep {

/// A file of more than `max_bytes` is refused, and unread if its size is known.
std::string read_file(const std::string& path, std::int64_t max_bytes = INT64_MAX);

/// `decode` of a file's bytes, with an InvalidArgument from it as a FileError.
auto decode_file(const std::string& path, auto decode) {
  try {
    return decode(read_file(path));
  } catch (const InvalidArgument& error) {
    throw FileError(printable(path) + ": " + error.what());
  }
}

/// Replaces a regular file in one step, so that a failure leaves the old one whole. A link to it
/// stays a link, and it keeps its permissions.
void write_file(const std::string& path, std::string_view contents);

void create_folder(const std::string& path);

}  // namespace lockstep
