#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep::gl {

struct ProgramBinary {
  std::uint32_t format = 0;
  std::string bytes;

  bool operator==(const ProgramBinary&) const = default;
};

/// Linked programs on disk, for one driver. It is only a cache: what is missing, corrupt or
/// unwritable is a miss, and never an error. Any number of processes may share a folder.
class ProgramStore {
 public:
  static constexpr std::size_t default_capacity = 2000;

  /// $LOCKSTEP_CACHE_DIR, or else lockstep/programs in the user's cache. If it is empty, there is
  /// no cache.
  static std::string default_folder();

  ProgramStore(std::string folder, std::string driver, std::size_t capacity = default_capacity)
      : folder_(std::move(folder)), driver_(std::move(driver)), capacity_(capacity) {}

  bool is_on() const { return !folder_.empty(); }
  std::optional<ProgramBinary> load(const std::string& source) const;
  void save(const std::string& source, const ProgramBinary& binary);

 private:
  std::string path_of(const std::string& source) const;
  void drop_oldest() const;

  std::string folder_;
  std::string driver_;
  std::size_t capacity_;
  std::size_t saved_ = 0;
};

}  // namespace lockstep::gl
