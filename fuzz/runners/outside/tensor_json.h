#pragma once

#include <lockstep/host_tensor.h>
#include <lockstep/value.h>

namespace lockstep::fuzz {

/// `dtype` and `shape`.
Dict spec_to_json(const TensorSpec& spec);
/// Those, and `data` as base64 of the little-endian elements, which keeps every bit.
Dict tensor_to_json(const HostTensor& tensor);
/// Throws InvalidArgument.
HostTensor tensor_from_json(const Dict& json);

}  // namespace lockstep::fuzz
