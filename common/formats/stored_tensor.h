#pragma once

// Tensors in files, which are read header first. So one that is unwanted, or of the wrong shape,
// costs neither time nor memory.

#include <functional>
#include <map>

#include "common/formats/element_format.h"

namespace lockstep {

/// Gives the next `count` bytes, or fewer where they end. Throws InvalidArgument or FileError.
using ByteStream = std::function<std::string(std::size_t count)>;

/// `read` fills a buffer as `fread` does. Memory grows only with what it delivers, since a count
/// that comes from a header may be false.
ByteStream stream_from(std::function<std::size_t(std::span<char>)> read);
/// From `offset` on. A pipe will do if that is 0. Throws FileError.
ByteStream stream_of_file(const std::string& path, std::int64_t offset = 0);

/// A tensor of which only the header has been read.
struct StoredTensor {
  TensorSpec spec() const { return {shape, format.dtype()}; }
  HostTensor decode() const { return format.decode(read_data(), shape); }

  ElementFormat format;
  Shape shape;
  /// Gives the elements in row-major order. It may be called once, and throws InvalidArgument.
  std::function<std::string()> read_data;
};

/// For each name, a function that reads that tensor's header, and throws InvalidArgument.
using Archive = std::map<std::string, std::function<StoredTensor()>>;

/// Each throws InvalidArgument, or FileError if the file cannot be read.
StoredTensor open_npy(const ByteStream& stream);
Archive open_safetensors(const std::string& path);

}  // namespace lockstep
