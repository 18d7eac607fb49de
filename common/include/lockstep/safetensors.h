#pragma once

#include <map>
#include <string>
#include <string_view>

#include <lockstep/create.h>

namespace lockstep {

/// A safetensors file in main memory.
struct Safetensors {
  std::map<std::string, HostTensor> tensors;
  /// The header's `__metadata__`.
  std::map<std::string, std::string> metadata;
};

/// F16, BF16 and the F8 types are widened to `float32`, and F64 is rounded to it. Every integer
/// type becomes `int32` if its values fit. Throws FileError, with the tensor's name and the cause.
Safetensors load_safetensors(const std::string& path);
/// The same, onto an engine.
NamedTensors load_safetensors(Place place, const std::string& path);

/// Writes F32, I32 and BOOL, and replaces the file in one step. Throws FileError, or
/// InvalidArgument for a name that the format cannot hold.
void save_safetensors(const std::string& path, const NamedTensors& tensors,
                      const std::map<std::string, std::string>& metadata = {});

/// `load_safetensors` from memory. Throws InvalidArgument.
Safetensors decode_safetensors(std::string_view bytes);
/// `save_safetensors` to memory.
std::string encode_safetensors(const Safetensors& contents);

}  // namespace lockstep
