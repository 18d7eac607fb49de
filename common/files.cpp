#include "common/files.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <utility>

#include "common/text.h"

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

std::error_code write_in_place(const std::string& path, std::string_view contents) {
  File file(std::fopen(path.c_str(), "wb"));
  const bool written =
      file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fclose(file.release()) == 0;
  return written ? std::error_code() : last_error();
}

}  // namespace

std::string read_file(const std::string& path, std::int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail(path, "read", last_error());
  std::string contents;
  const auto make_room = [&](std::uintmax_t bytes) {
    if (std::cmp_greater(bytes, max_bytes)) {
      throw FileError(fmt::format("{}: the file is above the limit of {} MiB", printable(path),
                                  max_bytes >> 20));
    }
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

void write_file(const std::string& path, std::string_view contents) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  // A pipe or a device must be written through. So must /dev/stdout, whatever it leads to.
  constexpr std::array descriptor_folders{"/dev/std", "/dev/fd/", "/proc/"};
  const auto is_under = [&](const char* start) { return path.starts_with(start); };
  const bool replaceable =
      fs::is_regular_file(status) && std::ranges::none_of(descriptor_folders, is_under);
  if (!replaceable && fs::exists(fs::symlink_status(path, ignored))) {
    if (const std::error_code error = write_in_place(path, contents)) fail(path, "write", error);
    return;
  }
  const fs::path linked = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : fs::path();
  const std::string target = linked.empty() ? path : linked.string();
  const std::string draft = fmt::format("{}.{}.tmp", target, gettid());
  std::error_code error = write_in_place(draft, contents);
  if (replaceable) fs::permissions(draft, status.permissions(), ignored);
  if (!error) fs::rename(draft, target, error);
  if (error) {
    fs::remove(draft, ignored);
    fail(path, "write", error);
  }
}

void create_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail(path, "create the folder", error);
}

}  // namespace lockstep
