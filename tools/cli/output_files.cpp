#include "tools/cli/output_files.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/formats/json.h"
#include "fuzz/record/record.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_name = ".lockstep-outputs";
constexpr const char* manifest_key = "lockstep_outputs";
constexpr int manifest_format = 1;

/// Several outputs may go to one pipe or device.
bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  if (fs::exists(a, ignored)) return !is_written_through(a) && fs::equivalent(a, b, ignored);
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path), ignored);
  };
  return !b.empty() && !fs::exists(b, ignored) && resolved(a) == resolved(b);
}

/// Whether replacing it would lose something. `mktemp` leaves an empty file.
bool has_contents(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && !is_written_through(path) &&
         fs::file_size(path, ignored) > 0;
}

void refuse_if_in_use(const std::string& path, const Paths& in_use) {
  require(std::ranges::none_of(in_use, [&](const auto& used) { return is_same_file(path, used); }),
          "{}: the command already uses this file, and its output would replace it",
          printable(path));
}

void refuse_unless_earlier(bool is_earlier_output, const std::string& path, std::string_view what) {
  require(is_earlier_output,
          "{}: this file is not an earlier {}, so lockstep does not replace it; choose another "
          "name, or remove the file",
          printable(path), what);
}

bool is_report(const std::string& path, ReportKind kind) {
  std::string start = read_start(path, 512);
  std::erase_if(start, [](unsigned char letter) { return std::isspace(letter) != 0; });
  const auto has = [&](const char* mark) { return start.find(mark) != std::string::npos; };
  if (kind == ReportKind::junit) return has(R"(<testsuitesname="lockstep)");
  if (kind == ReportKind::html) return has("<title>lockstepreport</title>");
  return start.starts_with(R"({"lockstep_report":)") || start.starts_with(R"({"lockstep_result":)");
}

/// In `merge --json shard*.json`, the shell makes the first shard the output.
bool is_shard(const std::string& path, std::string_view command) {
  const Value json = within(printable(path), [&] { return parse_json(read_text(path)); });
  const Value* shards = json.as_dict().find("shards");
  const Value* merged = json.as_dict().find("merged");
  if (shards == nullptr || (merged != nullptr && merged->as_bool())) return false;
  const auto parts = decode<std::vector<fuzz::Shard>>(*shards);
  return parts.size() == 1 && (parts[0].count > 1 || command == "merge");
}

Paths files_in(const std::string& folder) {
  Paths files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent))
    files.push_back(entry.path());
  return files;
}

}  // namespace

void claim_report(const std::string& path, ReportKind kind, std::string_view command,
                  const Paths& in_use) {
  check_writable(path);
  refuse_if_in_use(path, in_use);
  if (has_contents(path)) {
    constexpr std::array names{"JSON report", "JUnit report", "HTML report"};
    refuse_unless_earlier(is_report(path, kind), path, names.at(static_cast<int>(kind)));
    require(kind != ReportKind::json || command == "fuzz" || !is_shard(path, command),
            "{}: this is the report of a campaign's shard, which {} does not replace; choose "
            "another name",
            printable(path), command);
  }
  remove_dead_drafts(path);
}

ResultFiles::ResultFiles(std::string command, std::string folder, std::string main, Paths in_use)
    : command_(std::move(command)),
      folder_(std::move(folder)),
      main_(std::move(main)),
      in_use_(std::move(in_use)),
      earlier_(read_manifest()) {
  for (const std::string& path : earlier_results()) refuse_if_in_use(path, in_use_);
}

ResultFiles ResultFiles::in_folder(std::string command, const std::string& folder, Paths in_use) {
  check_creatable(folder);
  remove_dead_drafts(folder, [](const std::string& name) { return name.ends_with(".npy"); });
  return {std::move(command), folder, "", std::move(in_use)};
}

ResultFiles ResultFiles::around(std::string command, const std::string& file, Paths in_use) {
  check_writable(file);
  remove_dead_drafts(file);
  ResultFiles files(std::move(command), folder_of(file), fs::path(file).filename(),
                    std::move(in_use));
  files.claim(file);
  return files;
}

std::string ResultFiles::manifest_path() const { return fs::path(folder_) / manifest_name; }

ResultFiles::Manifest ResultFiles::read_manifest() const {
  if (!has_contents(manifest_path())) return {};
  auto manifest = within(printable(manifest_path()), [&] {
    const Value json = parse_json(read_text(manifest_path()));
    return decode<Manifest>(
        contents_of(json, manifest_key, "manifest", manifest_format).at("files"));
  });
  // It may have come with somebody else's folder, and has no say outside that.
  std::erase_if(manifest, [](const auto& named) {
    const fs::path name = named.first;
    return name.is_absolute() || std::ranges::count(name, "..") > 0;
  });
  return manifest;
}

std::string ResultFiles::name_of(const std::string& path) const {
  return fs::path(path).lexically_relative(folder_).lexically_normal();
}

bool ResultFiles::is_earlier_output(const std::string& path) const {
  const auto entry = earlier_.find(name_of(path));
  return entry != earlier_.end() && entry->second.command == command_ && has_contents(path) &&
         entry->second.digest == fuzz::digest_of(read_file(path));
}

Paths ResultFiles::earlier_results() const {
  Paths paths;
  for (const auto& [name, entry] : earlier_) {
    const std::string path = (fs::path(folder_) / name).lexically_normal();
    if (entry.main == main_ && name != main_ && is_earlier_output(path)) paths.push_back(path);
  }
  return paths;
}

void ResultFiles::claim(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) check_writable(path);
  refuse_if_in_use(path, in_use_);
  refuse_unless_earlier(!has_contents(path) || is_earlier_output(path), path,
                        "output of " + command_);
  files_.insert(path);
}

void ResultFiles::claim_folder(const std::string& folder) {
  std::error_code ignored;
  if (fs::exists(folder, ignored)) check_creatable(folder);
  for (const std::string& file : files_in(folder)) {
    if (file.ends_with(".npy")) claim(file);
  }
  folders_.push_back(folder);
}

void ResultFiles::clear() {
  for (const std::string& path : earlier_results()) fs::remove(path);
}

void ResultFiles::replace(const std::function<void()>& write) {
  clear();
  try {
    write();
  } catch (const std::exception&) {
    list_what_is_there();  // Or the next run would take those files for the user's.
    throw;
  }
  list_what_is_there();
}

void ResultFiles::list_what_is_there() const {
  Paths written(files_.begin(), files_.end());
  for (const std::string& folder : folders_) {
    std::ranges::copy_if(files_in(folder), std::back_inserter(written),
                         [](const std::string& file) { return file.ends_with(".npy"); });
  }
  std::erase_if(written, std::not_fn(has_contents));
  if (written.empty()) return;

  // Other commands may be writing to the same folder.
  const FolderLock lock(manifest_path());
  Manifest manifest = read_manifest();
  std::erase_if(manifest,
                [&](const auto& named) { return !has_contents(fs::path(folder_) / named.first); });
  for (const std::string& path : written)
    manifest[name_of(path)] = {command_, main_, fuzz::digest_of(read_file(path))};
  write_file(manifest_path(),
             pretty_json(Dict{{manifest_key, manifest_format}, {"files", encode(manifest)}}));
}

}  // namespace lockstep::cli
