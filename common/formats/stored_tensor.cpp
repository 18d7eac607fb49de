#include "common/formats/stored_tensor.h"

#include <cerrno>
#include <fstream>
#include <memory>

#include "common/base/text.h"

namespace lockstep {

ByteStream stream_from(std::function<std::size_t(std::span<char>)> read) {
  return [read = std::move(read)](std::size_t count) {
    std::string bytes;
    std::array<char, 1 << 16> piece{};
    while (bytes.size() < count) {
      const std::size_t size =
          read(std::span(piece).first(std::min(piece.size(), count - bytes.size())));
      if (size == 0) break;
      bytes.append(piece.data(), size);
    }
    return bytes;
  };
}

ByteStream stream_of_file(const std::string& path, std::int64_t offset) {
  const auto check = [path](bool succeeded) {
    if (succeeded) return;
    throw FileError(fmt::format("{}: cannot read: {}", printable(path),
                                std::generic_category().message(errno)));
  };
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  check(file->is_open() && (offset == 0 || file->seekg(offset)));
  return stream_from([file, check](std::span<char> piece) {
    check(!file->read(piece.data(), std::ssize(piece)).bad());
    return static_cast<std::size_t>(file->gcount());
  });
}

}  // namespace lockstep
