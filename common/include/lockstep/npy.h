#pragma once

#include <string>
#include <string_view>

#include <lockstep/create.h>

namespace lockstep {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either axis order. Every float
/// becomes `float32`, and every integer type `int32` if its values fit. Throws FileError.
HostTensor load_npy(const std::string& path);
/// The same, onto an engine.
inline Tensor load_npy(Place place, const std::string& path) {
  return place->upload(load_npy(path));
}

/// Writes version 1, and replaces the file in one step. Throws FileError.
void save_npy(const std::string& path, const HostTensor& tensor);
/// The same, from an engine.
inline void save_npy(const std::string& path, const Tensor& tensor) {
  save_npy(path, tensor.read());
}

/// `load_npy` from memory. Throws InvalidArgument.
HostTensor decode_npy(std::string_view bytes);
/// `save_npy` to memory.
std::string encode_npy(const HostTensor& tensor);

}  // namespace lockstep
