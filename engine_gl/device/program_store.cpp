#include "engine_gl/device/program_store.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "common/base/files.h"

namespace lockstep::gl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".program";

std::string digest(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>{}(text));
}

/// The first line of a file. Drivers crash on a damaged binary, so its digest is there; and the
/// key is digested in another order than for the file's name, so both would have to collide.
std::string header(const std::string& driver, const std::string& source,
                   const ProgramBinary& binary) {
  return fmt::format("{} {} {}\n", binary.format,
                     digest(fmt::format("{}{}{}", binary.format, source, driver)),
                     digest(binary.bytes));
}

}  // namespace

std::string ProgramStore::default_folder() {
  if (const char* chosen = std::getenv("LOCKSTEP_CACHE_DIR")) return chosen;
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", ""}, {"HOME", "/.cache"}}) {
    const char* base = std::getenv(variable);
    if (base != nullptr && *base == '/') return fmt::format("{}{}/lockstep/programs", base, below);
  }
  return "";
}

std::string ProgramStore::path_of(const std::string& source) const {
  return fmt::format("{}/{}{}", folder_, digest(driver_ + source), extension);
}

std::optional<ProgramBinary> ProgramStore::load(const std::string& source) const {
  std::error_code error;
  const std::string path = path_of(source);
  if (!is_on() || !fs::is_regular_file(path, error)) return std::nullopt;
  try {
    const std::string file = read_file(path);
    const std::size_t start = file.find('\n') + 1;
    ProgramBinary binary{0, file.substr(start)};
    std::from_chars(file.data(), file.data() + start, binary.format);
    if (file.substr(0, start) == header(driver_, source, binary)) return binary;
  } catch (const FileError&) {
    // Another process has just dropped it.
  }
  return std::nullopt;
}

void ProgramStore::save(const std::string& source, const ProgramBinary& binary) {
  if (!is_on()) return;
  try {
    create_folder(folder_);
    write_file(path_of(source), header(driver_, source, binary) + binary.bytes);
    if (saved_++ % (capacity_ / 8 + 1) == 0) drop_oldest();
  } catch (const FileError&) {
    folder_.clear();
  }
}

void ProgramStore::drop_oldest() const {
  remove_dead_drafts(folder_, [](const std::string& name) { return name.ends_with(extension); });
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().extension() == extension)
      files.emplace_back(entry->last_write_time(error), entry->path());
  }
  std::ranges::sort(files, std::greater{});
  for (std::size_t i = capacity_; i < files.size(); ++i) fs::remove(files[i].second, error);
}

}  // namespace lockstep::gl
