#include "fuzz/case/case_files.h"

#include <filesystem>
#include <set>

#include "common/base/files.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

namespace fs = std::filesystem;

/// A file with more faults than this is hardly a case file, and the rest of them tell nothing new.
constexpr std::size_t most_errors_in_a_file = 20;

bool has_key(const Value& json, std::string_view key) {
  return json.is<Dict>() && json.as_dict().find(key) != nullptr;
}

/// People keep baselines, reports and tuned plans beside their cases.
bool is_result(const Value& json) {
  return has_key(json, "lockstep_baseline") || has_key(json, "lockstep_report") ||
         has_key(json, "lockstep_result") || has_key(json, "lockstep_tuned_plan");
}

bool is_case_file(const std::string& file) {
  return extension_of(file) == ".json" || extension_of(file) == ".jsonl";
}

/// The .npy files that a sound case names.
Names data_files_of(const Value& json, const std::string& folder) {
  Names files;
  for (const char* key : {"inputs", "expect"}) {
    if (!has_key(json, key) || !json.as_dict().at(key).is<Dict>()) continue;
    for (const auto& [name, tensor] : json.as_dict().at(key).as_dict()) {
      if (has_key(tensor, "file") && tensor.as_dict().at("file").is<std::string>())
        files.push_back(fs::path(folder) / tensor.as_dict().at("file").as_string());
    }
  }
  return files;
}

struct Loader {
  void load_path(const std::string& path) {
    const std::size_t before = loaded.cases.size() + loaded.errors.size();
    for (const std::string& file : files_under(path)) {
      const bool is_in_folder = file != path;
      if (load_other && load_other(file, is_in_folder, loaded)) continue;
      if (is_in_folder && !is_case_file(file)) continue;
      recording_errors(printable(file), [&] {
        std::error_code unreadable;  // A pipe in a folder would keep the reader waiting for ever.
        require(!is_in_folder || !fs::is_other(file, unreadable), "it is not a regular file");
        load_text(file, read_text(file), is_in_folder);
      });
    }
    if (loaded.cases.size() + loaded.errors.size() == before) {
      loaded.errors.push_back(printable(path) +
                              ": no cases found; give a case file (.json, .jsonl), a model "
                              "(.onnx), or a folder that has some");
    }
  }

  std::vector<std::string> files_under(const std::string& path) {
    std::error_code error;
    if (!fs::is_directory(path, error)) return {path};
    std::vector<std::string> files;
    // Links are followed, but no folder is entered twice.
    std::set<fs::path> seen{fs::canonical(path, error)};
    constexpr auto follow = fs::directory_options::follow_directory_symlink;
    for (fs::recursive_directory_iterator entry(path, follow, error), end; entry != end;
         entry.increment(error)) {
      std::error_code unreadable;  // Reading or entering it will say so.
      if (!entry->is_directory(unreadable)) {
        // On other systems' disks, macOS keeps each file's attributes under such a name.
        if (!entry->path().filename().string().starts_with("._")) files.push_back(entry->path());
      } else if (!seen.insert(fs::canonical(entry->path(), unreadable)).second) {
        entry.disable_recursion_pending();
      }
    }
    if (error)
      loaded.errors.push_back(fmt::format("{}: cannot list: {}", printable(path), error.message()));
    std::ranges::sort(files);
    return files;
  }

  void recording_errors(const std::string& place, const std::function<void()>& load) {
    try {
      within(place, load);
    } catch (const Error& error) {
      loaded.errors.emplace_back(error.what());
    } catch (const std::bad_alloc&) {
      loaded.errors.push_back(place + ": it needs more memory than there is");
    }
  }

  void load_text(const std::string& file, const std::string& text, bool is_in_folder) {
    const std::size_t most_errors = loaded.errors.size() + most_errors_in_a_file;
    std::int64_t untold = 0;
    const auto drop_excess_error = [&] {
      if (loaded.errors.size() <= most_errors) return;
      loaded.errors.pop_back();
      ++untold;
    };
    const auto add_one = [&](const Value& json, const std::string& position) {
      add(json, file, position);
      drop_excess_error();
    };
    const auto add_all = [&](const Value& json, const std::string& position) {
      if (is_in_folder && is_result(json)) return;
      if (!json.is<List>()) return add_one(json, position);
      const List& items = json.as_list();
      // A list of labels or numbers is one mistake, and not one for each item.
      const auto is_case = [](const Value& item) { return has_key(item, "lockstep"); };
      if (!items.empty() && std::ranges::none_of(items, is_case))
        return add_one(items[0], position + ": no item of the list is a case; the first");
      int number = 0;
      for (const Value& item : items) add_one(item, fmt::format(": case {}", ++number));
    };
    if (extension_of(file) == ".jsonl") {
      bool is_empty = true;
      for_each_json_line(text, [&](const JsonLine& line) {
        is_empty = false;
        const std::string position = fmt::format(": line {}", line.number);
        if (line.error.empty()) return add_all(line.value, line.spans_lines ? "" : position);
        loaded.errors.push_back(printable(file) + position + ": " + line.error);
        drop_excess_error();
      });
      require(!is_empty, "the file is empty");
    } else {
      add_all(parse_json(text), "");
    }
    require(untold == 0, "{} more of its cases have faults", untold);
  }

  void add(const Value& json, const std::string& file, const std::string& position) {
    recording_errors(printable(file) + position, [&] {
      Case read = case_from_json(json, folder_of(file));
      if (admit) admit(read);
      require(read.graph.invalid_step() == 0 || read.expect.error, "step {}: {}",
              read.graph.invalid_step(), read.graph.broken_rule());
      if (read.name.empty()) read.name = fs::path(file).stem().string() + position;
      Names data_files = data_files_of(json, folder_of(file));
      loaded.cases.push_back(
          {.test_case = std::move(read), .file = file, .data_files = std::move(data_files)});
    });
  }

  Admission admit;
  OtherLoader load_other;
  LoadedCases loaded;
};

}  // namespace

LoadedCases load_cases(const std::vector<std::string>& paths, const Admission& admit,
                       const OtherLoader& load_other) {
  Loader loader{admit, load_other};
  for (const std::string& path : paths) loader.load_path(path);
  return std::move(loader.loaded);
}

LoadedCases parse_cases(const std::string& bytes, const std::string& file) {
  Loader loader;
  loader.recording_errors(printable(file),
                          [&] { loader.load_text(file, decode_text(bytes), false); });
  return std::move(loader.loaded);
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
