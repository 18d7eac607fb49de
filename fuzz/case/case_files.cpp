#include "fuzz/case/case_files.h"

#include <filesystem>
#include <set>

#include "common/base/files.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

namespace fs = std::filesystem;

/// People keep baselines and reports beside their cases.
bool is_result(const Value& json) {
  return json.is<Dict>() && (json.as_dict().find("lockstep_baseline") != nullptr ||
                             json.as_dict().find("lockstep_report") != nullptr);
}

class Loader {
 public:
  explicit Loader(Admission admit) : admit_(std::move(admit)) {}

  void load_path(const std::string& path) {
    const std::size_t before = loaded_.cases.size() + loaded_.errors.size();
    for (const std::string& file : files_under(path)) {
      recording_errors(printable(file), [&] { load_text(file, read_text(file), file != path); });
    }
    if (loaded_.cases.size() + loaded_.errors.size() == before) {
      loaded_.errors.push_back(printable(path) + ": no cases found");
    }
  }

  void load_bytes(const std::string& bytes, const std::string& file) {
    recording_errors(printable(file), [&] { load_text(file, decode_text(bytes), false); });
  }

  LoadedCases take() { return std::move(loaded_); }

 private:
  std::vector<std::string> files_under(const std::string& path) {
    std::error_code error;
    if (!fs::is_directory(path, error)) return {path};
    std::vector<std::string> files;
    // Links are followed, but no folder is entered twice.
    std::set<fs::path> seen{fs::canonical(path, error)};
    constexpr auto follow = fs::directory_options::follow_directory_symlink;
    for (fs::recursive_directory_iterator entry(path, follow, error), end; entry != end;
         entry.increment(error)) {
      const std::string extension = extension_of(entry->path().string());
      std::error_code unreadable;  // Reading or entering it will say so.
      if (!entry->is_directory(unreadable)) {
        if (extension == ".json" || extension == ".jsonl") files.push_back(entry->path());
      } else if (!seen.insert(fs::canonical(entry->path(), unreadable)).second) {
        entry.disable_recursion_pending();
      }
    }
    if (error)
      loaded_.errors.push_back(
          fmt::format("{}: cannot list: {}", printable(path), error.message()));
    std::ranges::sort(files);
    return files;
  }

  void recording_errors(const std::string& place, const std::function<void()>& load) {
    try {
      within(place, load);
    } catch (const Error& error) {
      loaded_.errors.emplace_back(error.what());
    } catch (const std::bad_alloc&) {
      loaded_.errors.push_back(place + ": it needs more memory than there is");
    }
  }

  void load_text(const std::string& file, const std::string& text, bool was_found) {
    const auto add_all = [&](const Value& json, const std::string& position) {
      if (was_found && is_result(json)) return;
      if (!json.is<List>()) return add(json, file, position);
      int number = 0;
      for (const Value& item : json.as_list()) add(item, file, fmt::format(": case {}", ++number));
    };
    if (extension_of(file) != ".jsonl") return add_all(parse_json(text), "");
    bool is_empty = true;
    for_each_json_line(text, [&](const JsonLine& line) {
      is_empty = false;
      const std::string position = fmt::format(": line {}", line.number);
      if (line.error.empty()) return add_all(line.value, line.spans_lines ? "" : position);
      loaded_.errors.push_back(printable(file) + position + ": " + line.error);
    });
    require(!is_empty, "the file is empty");
  }

  void add(const Value& json, const std::string& file, const std::string& position) {
    recording_errors(printable(file) + position, [&] {
      Case read = case_from_json(json, folder_of(file));
      if (admit_) admit_(read);
      require(read.graph.invalid_step() == 0 || read.expect.error, "step {}: {}",
              read.graph.invalid_step(), read.graph.broken_rule());
      if (read.name.empty()) read.name = fs::path(file).stem().string() + position;
      loaded_.cases.push_back({std::move(read), file});
    });
  }

  Admission admit_;
  LoadedCases loaded_;
};

}  // namespace

LoadedCases load_cases(const std::vector<std::string>& paths, const Admission& admit) {
  Loader loader(admit);
  for (const std::string& path : paths) loader.load_path(path);
  return loader.take();
}

LoadedCases parse_cases(const std::string& bytes, const std::string& file) {
  Loader loader({});
  loader.load_bytes(bytes, file);
  return loader.take();
}

void save_cases(const std::string& path, const std::vector<Case>& cases) {
  List all;
  for (const Case& test_case : cases)
    all.push_back(case_to_json(test_case, filer_beside(path, all.size())));
  if (extension_of(path) != ".jsonl")
    return write_file(path, pretty_json(all.size() == 1 ? all[0] : all));
  std::string lines;
  for (const Value& json : all) lines += compact_json(json) + "\n";
  write_file(path, lines);
}

}  // namespace lockstep::fuzz
