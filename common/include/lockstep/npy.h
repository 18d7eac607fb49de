#pragma once

#include <string>
#include <string_view>

#include <lockstep/host_tensor.h>

namespace lockstep {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either axis order. `float64`
/// is rounded to `float32`, and every integer type becomes `int32` if its values fit.
/// Throws FileError.
HostTensor load_npy(const std::string& path);
/// Writes version 1. Throws FileError.
void save_npy(const std::string& path, const HostTensor& tensor);

/// The same in memory. Throws InvalidArgument.
HostTensor decode_npy(std::string_view bytes);
std::string encode_npy(const HostTensor& tensor);

}  // namespace lockstep
