#include "common/base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <utility>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void fail(const std::string& path, std::string_view verb, std::error_code cause) {
  throw FileError(fmt::format("{}: cannot {}: {}", printable(path), verb, cause.message()));
}

std::error_code write_in_place(const std::string& path, std::string_view contents,
                               const char* mode = "wb") {
  File file(std::fopen(path.c_str(), mode));
  const bool written =
      file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fclose(file.release()) == 0;
  return written ? std::error_code() : last_error();
}

fs::path behind_link(const fs::path& path) {
  std::error_code ignored;
  const fs::path linked = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : fs::path();
  return linked.empty() ? path : linked;
}

void check_size(const std::string& path, std::uintmax_t bytes, std::int64_t max_bytes) {
  if (std::cmp_greater(bytes, max_bytes)) {
    throw FileError(
        fmt::format("{}: the file is above the limit of {} MiB", printable(path), max_bytes >> 20));
  }
}

}  // namespace

std::string read_file(const std::string& path, std::int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail(path, "read", last_error());
  std::string contents;
  const auto make_room = [&](std::uintmax_t bytes) {
    check_size(path, bytes, max_bytes);
    contents.reserve(bytes);
  };
  std::error_code unknown_size;
  if (const auto size = fs::file_size(path, unknown_size); !unknown_size) make_room(size);
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    make_room(contents.size() + count);
    contents.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail(path, "read", last_error());
  return contents;
}

std::ifstream open_file(const std::string& path, std::int64_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  // A folder opens, and fails only when it is read.
  if (!file || (file.peek(), file.bad())) fail(path, "read", last_error());
  std::error_code unknown_size;
  if (const auto size = fs::file_size(path, unknown_size); !unknown_size)
    check_size(path, size, max_bytes);
  return file;
}

std::string read_start(const std::string& path, std::size_t bytes) {
  const File file(std::fopen(path.c_str(), "rb"));
  std::string start(bytes, '\0');
  if (file) start.resize(std::fread(start.data(), 1, bytes, file.get()));
  if (!file || std::ferror(file.get()) != 0) fail(path, "read", last_error());
  return start;
}

bool is_written_through(const std::string& path) {
  // Standard output must be, whatever it leads to.
  constexpr std::array descriptor_folders{"/dev/std", "/dev/fd/", "/proc/self/fd/"};
  const auto is_under = [&](const char* start) { return path.starts_with(start); };
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored)) &&
         (!fs::is_regular_file(path, ignored) || std::ranges::any_of(descriptor_folders, is_under));
}

void write_file(const std::string& path, std::string_view contents) {
  if (is_written_through(path)) {
    // /dev/stdout may lead to a log, which opening it anew must not empty.
    if (const auto error = write_in_place(path, contents, "ab")) fail(path, "write", error);
    return;
  }
  const std::string target = behind_link(path);
  // glibc has `gettid` only from 2.30 on.
  const std::string draft = fmt::format("{}.{}.lockstep-draft", target, syscall(SYS_gettid));
  std::error_code error = write_in_place(draft, contents);
  std::error_code ignored;
  if (const fs::file_status old = fs::status(target, ignored); fs::exists(old))
    fs::permissions(draft, old.permissions(), ignored);
  if (!error) fs::rename(draft, target, error);
  if (error) {
    fs::remove(draft, ignored);
    fail(path, "write", error);
  }
}

void remove_dead_drafts(const std::string& folder,
                        const std::function<bool(const std::string& name)>& is_ours) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path numbered = entry->path().stem();
    const std::string suffix = numbered.extension();
    if (entry->path().extension() != ".lockstep-draft" || suffix.size() < 2 || suffix.size() > 9 ||
        suffix.find_first_not_of("0123456789", 1) != std::string::npos)
      continue;
    if (is_ours(numbered.stem()) && kill(std::stoi(suffix.substr(1)), 0) != 0 && errno == ESRCH)
      fs::remove(entry->path(), error);
  }
}

void remove_dead_drafts(const std::string& path) {
  const fs::path target = behind_link(path);
  remove_dead_drafts(folder_of(target),
                     [&](const std::string& name) { return name == target.filename(); });
}

FolderLock::FolderLock(const std::string& path)
    : folder_(open(folder_of(behind_link(path)).c_str(), O_RDONLY | O_CLOEXEC)) {
  // A file system without locks is still worth writing to.
  if (folder_ >= 0) flock(folder_, LOCK_EX);
}

FolderLock::~FolderLock() {
  if (folder_ >= 0) close(folder_);
}

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    fail(path, "write", std::make_error_code(std::errc::is_a_directory));
  const bool in_place = fs::exists(path, ignored) && is_written_through(path);
  const fs::path needed = in_place ? fs::path(path) : behind_link(path).parent_path() / ".";
  if (access(needed.c_str(), W_OK) != 0) fail(path, "write", last_error());
}

std::string file_name_for(std::string_view name) {
  std::string safe;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) || letter == '_' ||
                       ((letter == '-' || letter == '.') && !safe.empty());
    safe += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return safe;
}

std::string folder_of(const std::string& path) {
  return fs::path(path).has_parent_path() ? fs::path(path).parent_path().string() : ".";
}

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).extension();
  for (char& letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

void create_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail(path, "create the folder", error);
}

void check_creatable(const std::string& folder) {
  std::error_code ignored;
  fs::path existing = fs::absolute(folder);
  while (existing.has_relative_path() && !fs::exists(existing, ignored))
    existing = existing.parent_path();
  if (access((existing / ".").c_str(), W_OK) != 0) fail(folder, "create the folder", last_error());
}

}  // namespace lockstep
