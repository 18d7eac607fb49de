#pragma once

// The one way out for what a command writes. No output replaces a file that the command reads, or
// one that is not an earlier output of the same kind. Each refusal is an InvalidArgument or a
// FileError that names the file, and comes before any work.

#include <set>

#include "fuzz/case/case.h"

namespace lockstep::cli {

using Paths = std::vector<std::string>;

/// A report tells what it is by its first bytes.
enum class ReportKind : std::uint8_t { json, junit, html };

/// Refuses a report's path unless it may be written. `command` is the one that would write it.
void claim_report(const std::string& path, ReportKind kind, std::string_view command,
                  const Paths& in_use);

/// The files of one `--out`. Tensors, models and scripts do not tell who wrote them, so a hidden
/// manifest in their folder has each one's digest. A file that has changed since is the user's.
class ResultFiles {
 public:
  /// Results that fill a folder, and results that are named after one file.
  static ResultFiles in_folder(std::string command, const std::string& folder, Paths in_use);
  static ResultFiles around(std::string command, const std::string& file, Paths in_use);

  /// Refuses a file that may be written, or a folder whose files may be, unless that is safe.
  void claim(const std::string& path);
  void claim_folder(const std::string& folder);

  /// Removes the earlier results, so that none can pass for a new one. The file that they are named
  /// after stays until it is replaced.
  void clear();
  /// Clears, has `write` write some of what is claimed, and lists that in the manifest.
  void replace(const std::function<void()>& write);

 private:
  struct Entry {
    std::string command;
    /// The name of the file that it was written with, or "" in a folder of results.
    std::string main;
    std::string digest;

    LOCKSTEP_FIELDS(command, main, digest)
  };
  /// By the path from the folder.
  using Manifest = fuzz::ByName<Entry>;

  ResultFiles(std::string command, std::string folder, std::string main, Paths in_use);

  std::string manifest_path() const;
  Manifest read_manifest() const;
  std::string name_of(const std::string& path) const;
  bool is_earlier_output(const std::string& path) const;
  Paths earlier_results() const;
  void list_what_is_there() const;

  std::string command_;
  std::string folder_;
  std::string main_;
  Paths in_use_;
  Manifest earlier_;
  std::set<std::string> files_;
  Paths folders_;
};

}  // namespace lockstep::cli
