#pragma once

#include "fuzz/campaign/campaign.h"

namespace lockstep::fuzz {

/// Where a campaign writes its findings. Others may write there too, and none replaces another's.
class FindingFolder {
 public:
  explicit FindingFolder(std::string path);

  /// Gives the file, which is `stem` with a number after it if that holds another case. Throws
  /// FileError.
  std::string save(const std::string& stem, const std::vector<Case>& cases, Finding& finding,
                   const std::vector<EngineSummary>& engines) const;
  /// The same for a case that is about to be shrunk. The file is the caller's own to discard.
  std::string save_unshrunk(const std::string& stem, const Case& test_case) const;
  static void discard(const std::string& file);

 private:
  std::string write(const std::string& stem, const std::function<bool(const std::string&)>& is_free,
                    const std::function<void(const std::string&)>& save_as) const;

  std::string path_;
};

}  // namespace lockstep::fuzz
