#pragma once

#include <functional>

#include <lockstep/op.h>

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

struct LoadedCase {
  Case program;
  std::string file;
};

/// Every sound case that was found. One bad case or file does not hide the others.
struct LoadedCases {
  std::vector<LoadedCase> cases;
  /// One message for each fault, with the file, the line or key, and the cause.
  std::vector<std::string> errors;
};

/// Throws InvalidArgument for what a case says of engines, if none would understand it.
using EngineCheck = std::function<void(const Case&)>;

/// Reads files, and the .json and .jsonl files under folders, in the order of their names.
/// Baselines and reports in a folder are passed over.
LoadedCases load_cases(const std::vector<std::string>& paths, const OpTable& ops,
                       const EngineCheck& check_engines = {});

/// The same for the bytes of one file.
LoadedCases parse_cases(const std::string& bytes, const std::string& file, const OpTable& ops);

/// One case as an object, several as an array. Large inputs go to .npy files in PATH.data/.
/// Throws FileError.
void save_cases(const std::string& path, const std::vector<Case>& cases);

/// A name from a case as part of a file name: what is not plainly safe becomes %XX.
std::string file_name_for(std::string_view name);

}  // namespace lockstep::fuzz
