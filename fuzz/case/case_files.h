#pragma once

#include "common/formats/graph_json.h"
#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// A `file` is relative to `folder`. Throws InvalidArgument with the key and the cause.
Case case_from_json(const Value& json, const std::string& folder = ".",
                    SizeLimits limits = SizeLimits::checked);
Value case_to_json(const Case& test_case, const InputFiler& filer = {});
/// Its known answers, under the names that its file uses. For a model, those are its outputs'.
ByName<KnownAnswer> stated_answers(const Case& test_case);

struct LoadedCase {
  Case test_case;
  std::string file;
  /// What follows the file on a command line, to give it the same inputs.
  std::string replay_options;
  /// The other files that it was read from.
  Names data_files;
  /// For a model, as sentences: what no engine can be checked on, and what else is worth knowing.
  Names unchecked;
  Names warnings;
};

/// Every sound case that was found. One bad case or file does not hide the others.
struct LoadedCases {
  std::vector<LoadedCase> cases;
  /// One message for each fault, with the file, the line or key, and the cause.
  std::vector<std::string> errors;
};

/// Throws InvalidArgument for a case that is sound, but asks too much or speaks of unknown engines.
using Admission = std::function<void(const Case&)>;

/// Is offered each file first, and adds what that holds. False leaves the file to be read as usual.
using OtherLoader = std::function<bool(const std::string& file, bool is_in_folder, LoadedCases&)>;

/// Reads files, and the .json and .jsonl files under folders, in the order of their names. Links
/// are followed. Baselines and reports in a folder are passed over.
LoadedCases load_cases(const std::vector<std::string>& paths, const Admission& admit = {},
                       const OtherLoader& load_other = {});

/// The same for the bytes of one file.
LoadedCases parse_cases(const std::string& bytes, const std::string& file);

/// One case as an object, several as an array. Large inputs go to .npy files in PATH.data/.
/// Throws FileError.
void save_cases(const std::string& path, const std::vector<Case>& cases);

}  // namespace lockstep::fuzz
