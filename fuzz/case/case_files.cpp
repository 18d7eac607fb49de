#include "fuzz/case/case_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <lockstep/npy.h>

#include "common/files.h"
#include "common/json/json.h"
#include "common/text.h"
#include "fuzz/case/analysis.h"
#include "fuzz/case/case_json.h"

namespace lockstep::fuzz {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension();
  for (char& letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

bool is_blank(std::string_view text) {
  return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

/// An array, or an indented case, that was saved under the name of a file of lines.
bool is_one_document(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.starts_with('[') ||
         (text.starts_with('{') && is_blank(text.substr(1, text.find_first_of("\r\n"))));
}

/// People keep baselines and reports beside their cases.
bool is_result(const Value& json) {
  return json.is<Dict>() && (json.as_dict().find("lockstep_baseline") != nullptr ||
                             json.as_dict().find("lockstep_report") != nullptr);
}

class Loader {
 public:
  Loader(const OpTable& ops, EngineCheck check_engines)
      : ops_(ops), check_engines_(std::move(check_engines)) {}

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
      const std::string extension = extension_of(entry->path());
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

  void load_text(const std::string& file, std::string text, bool was_found) {
    // First, since a comment may span several lines.
    text = without_comments(text);
    require(!is_blank(text), "the file is empty");
    if (extension_of(file) == ".jsonl" && !is_one_document(text)) return load_lines(file, text);
    const Value json = parse_json(text);
    if (was_found && is_result(json)) return;
    if (!json.is<List>()) return add(json, file, "");
    int number = 0;
    for (const Value& item : json.as_list()) add(item, file, fmt::format(": case {}", ++number));
  }

  void load_lines(const std::string& file, std::string_view text) {
    for (std::int64_t number = 1; !text.empty(); ++number) {
      const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
      text.remove_prefix(line.size());
      text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
      if (is_blank(line)) continue;
      recording_errors(printable(file), [&] {
        add(parse_json(line, number), file, fmt::format(": line {}", number));
      });
    }
  }

  void add(const Value& json, const std::string& file, const std::string& position) {
    recording_errors(printable(file) + position, [&] {
      const fs::path folder = fs::path(file).parent_path();
      Case program = case_from_json(json, folder.empty() ? "." : folder.string());
      if (check_engines_) check_engines_(program);
      const Analysis analysis(program, ops_);
      require(analysis.invalid_step == 0 || program.expect_error, "step {}: {}",
              analysis.invalid_step, analysis.broken_rule);
      if (program.name.empty()) program.name = fs::path(file).stem().string() + position;
      loaded_.cases.push_back({std::move(program), file});
    });
  }

  const OpTable& ops_;
  EngineCheck check_engines_;
  LoadedCases loaded_;
};

}  // namespace

LoadedCases load_cases(const std::vector<std::string>& paths, const OpTable& ops,
                       const EngineCheck& check_engines) {
  Loader loader(ops, check_engines);
  for (const std::string& path : paths) loader.load_path(path);
  return loader.take();
}

LoadedCases parse_cases(const std::string& bytes, const std::string& file, const OpTable& ops) {
  Loader loader(ops, {});
  loader.load_bytes(bytes, file);
  return loader.take();
}

void save_cases(const std::string& path, const std::vector<Case>& cases) {
  List all;
  const InputFiler filer = [&](const std::string& name, const HostTensor& values) -> std::string {
    constexpr std::int64_t most_listed = 1 << 14;
    if (values.elements() <= most_listed) return "";
    const fs::path folder = path + ".data";
    const std::string file = fmt::format("{}-{}.npy", all.size(), file_name_for(name));
    create_folder(folder);
    save_npy(folder / file, values);
    return folder.filename() / file;
  };
  for (const Case& program : cases) all.push_back(case_to_json(program, filer));
  if (extension_of(path) != ".jsonl")
    return write_file(path, pretty_json(all.size() == 1 ? all[0] : all));
  std::string lines;
  for (const Value& json : all) lines += compact_json(json) + "\n";
  write_file(path, lines);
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

}  // namespace lockstep::fuzz
