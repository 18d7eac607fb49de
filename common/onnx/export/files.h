#pragma once

// Models as the bytes of a file. Each function throws InvalidArgument.

#include "common/onnx/definition.h"

namespace lockstep::exporting {

std::string serialised(const lowering::Body& body, std::int64_t opset);

// These two read the model at `path`, take its external data in, and may throw FileError too.

/// With these outputs after its own, and nothing else changed.
std::string with_outputs(const std::string& path, const std::vector<Port>& outputs);
/// With its functions' nodes in the place of their calls.
std::string without_functions(const std::string& path);

}  // namespace lockstep::exporting
