#pragma once

#include "common/formats/graph_json.h"
#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// A `file` is relative to `folder`. Throws InvalidArgument with the key and the cause.
Case case_from_json(const Value& json, const std::string& folder = ".");
Value case_to_json(const Case& test_case, const InputFiler& filer = {});

struct LoadedCase {
  Case test_case;
  std::string file;
  /// For a model: its own name for the node of each step, by the name of that step's result.
  std::map<std::string, std::string> nodes;
  /// What follows the file on a command line, to give it the same inputs.
  std::string replay_options;

  /// "" for step 0, and for a case that is no model.
  std::string node_at(std::int64_t step) const {
    return step == 0 || nodes.empty() ? "" : nodes.at(test_case.graph.steps().at(step - 1).name);
  }
};

/// Every sound case that was found. One bad case or file does not hide the others.
struct LoadedCases {
  std::vector<LoadedCase> cases;
  /// One message for each fault, with the file, the line or key, and the cause.
  std::vector<std::string> errors;
};

/// Throws InvalidArgument for a case that is sound, but asks too much or speaks of unknown engines.
using Admission = std::function<void(const Case&)>;

/// Reads files, and the .json and .jsonl files under folders, in the order of their names.
/// Baselines and reports in a folder are passed over.
LoadedCases load_cases(const std::vector<std::string>& paths, const Admission& admit = {});

/// The same for the bytes of one file.
LoadedCases parse_cases(const std::string& bytes, const std::string& file);

/// One case as an object, several as an array. Large inputs go to .npy files in PATH.data/.
/// Throws FileError.
void save_cases(const std::string& path, const std::vector<Case>& cases);

}  // namespace lockstep::fuzz
