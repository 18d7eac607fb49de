#include "fuzz/campaign/finding_folder.h"

#include <filesystem>

#include "common/base/files.h"

namespace lockstep::fuzz {
namespace {

bool holds(const std::string& file, const Case& test_case) {
  const LoadedCases loaded = load_cases({file});
  return !loaded.cases.empty() && loaded.cases.back().test_case.note == test_case.note &&
         digest_of(loaded.cases.back().test_case) == digest_of(test_case);
}

/// Whether saving the case there would replace no file at all.
bool is_unused(const std::string& file, const Case& test_case,
               const std::vector<EngineSummary>& engines) {
  const FindingFiles beside(file, test_case.has_nodes());
  std::vector<std::string> paths = beside.files(engines);
  paths.insert(paths.end(), {file, beside.data});
  return std::ranges::none_of(paths, [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
  });
}

}  // namespace

FindingFolder::FindingFolder(std::string path) : path_(std::move(path)) {
  remove_dead_drafts(
      path_, [](const std::string& name) { return name.find(".json") != std::string::npos; });
}

std::string FindingFolder::write(const std::string& stem,
                                 const std::function<bool(const std::string&)>& is_free,
                                 const std::function<void(const std::string&)>& save_as) const {
  create_folder(path_);
  const std::string start = path_ + "/" + file_name_for(stem);
  std::string file = start + ".json";
  const FolderLock lock(file);
  for (int number = 2; !is_free(file); ++number) file = fmt::format("{}-{}.json", start, number);
  save_as(file);
  return file;
}

std::string FindingFolder::save(const std::string& stem, const std::vector<Case>& cases,
                                Finding& finding, const std::vector<EngineSummary>& engines) const {
  return write(
      stem,
      [&](const std::string& file) {
        return is_unused(file, cases.back(), engines) || holds(file, cases.back());
      },
      [&](const std::string& file) { finding.onnx = save_finding(file, cases, finding, engines); });
}

std::string FindingFolder::save_unshrunk(const std::string& stem, const Case& test_case) const {
  return write(
      stem + "-unshrunk", [&](const std::string& file) { return is_unused(file, test_case, {}); },
      [&](const std::string& file) { save_cases(file, {test_case}); });
}

void FindingFolder::discard(const std::string& file) {
  std::error_code ignored;
  std::filesystem::remove(file, ignored);
  std::filesystem::remove_all(file + ".data", ignored);
}

}  // namespace lockstep::fuzz
