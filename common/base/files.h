#pragma once

// Whole-file input and output. Each function throws FileError with the path and the cause.

#include <cstdint>
#include <functional>
#include <iosfwd>

#include "common/base/text.h"

namespace lockstep {

/// A file of more than `max_bytes` is refused, and unread if its size is known.
std::string read_file(const std::string& path, std::int64_t max_bytes = INT64_MAX);

/// The same, for a reader that need not hold all of it at once.
std::ifstream open_file(const std::string& path, std::int64_t max_bytes);

/// The first `bytes` of a file, or all of a shorter one.
std::string read_start(const std::string& path, std::size_t bytes);

/// `decode` of a file's bytes, with an InvalidArgument from it as a FileError.
auto decode_file(const std::string& path, auto decode, std::int64_t max_bytes = INT64_MAX) {
  try {
    return decode(read_file(path, max_bytes));
  } catch (const InvalidArgument& error) {
    throw FileError(printable(path) + ": " + error.what());
  }
}

/// Replaces a regular file in one step, so that a failure leaves the old one whole. A link to it
/// stays a link, and it keeps its permissions.
void write_file(const std::string& path, std::string_view contents);

/// Removes what a killed `write_file` has left: of one file, or of those in a folder that
/// `is_ours`.
void remove_dead_drafts(const std::string& path);
void remove_dead_drafts(const std::string& folder,
                        const std::function<bool(const std::string& name)>& is_ours);

/// Has processes take turns in the folder of a file, which need not exist. It throws nothing.
class FolderLock {
 public:
  explicit FolderLock(const std::string& path);
  FolderLock(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int folder_;
};

/// Whether `write_file` would write into what is there, as for a pipe or /dev/stdout.
bool is_written_through(const std::string& path);
/// Throws now what `write_file` would for a missing folder or right, and changes nothing.
void check_writable(const std::string& path);

/// A user's name as part of a file name: what is not plainly safe becomes %XX.
std::string file_name_for(std::string_view name);
std::string folder_of(const std::string& path);
/// In small letters, with its dot.
std::string extension_of(const std::string& path);

void create_folder(const std::string& path);
/// Throws unless files could be written there, after `create_folder`. It changes nothing.
void check_creatable(const std::string& folder);

}  // namespace lockstep
