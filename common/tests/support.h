#pragma once

// What the tests of every part share.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <limits>

#include <lockstep/lockstep.h>

#include "common/base/files.h"

namespace lockstep::test {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

/// 1, 2, 3 and so on.
inline HostTensor counting(const Shape& shape, DType dtype = DType::float32) {
  HostTensor tensor({shape, dtype});
  for (std::int64_t i = 0; i < tensor.elements(); ++i) tensor.set(i, static_cast<double>(i + 1));
  return tensor;
}

inline HostTensor filled(const Shape& shape, float value) {
  HostTensor tensor(TensorSpec{shape});
  std::ranges::fill(tensor.values<float>(), value);
  return tensor;
}

inline Numbers numbers_of(const HostTensor& tensor) {
  Numbers numbers(tensor.elements());
  for (std::int64_t i = 0; i < tensor.elements(); ++i) numbers[i] = tensor.at(i);
  return numbers;
}
inline Numbers numbers_of(const Tensor& tensor) { return numbers_of(tensor.read()); }

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// The message of the `Thrown` that `action` must throw.
template <class Thrown = InvalidArgument>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Thrown& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "lockstep-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw FileError("cannot create " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  /// Returns the new file's path.
  std::string write(const std::string& name, std::string_view contents) const {
    write_file(*this / name, contents);
    return *this / name;
  }

 private:
  std::string path_;
};

}  // namespace lockstep::test
