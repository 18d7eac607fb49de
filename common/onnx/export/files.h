#pragma once

// Models as the bytes of a file. Each function throws InvalidArgument.

#include "common/onnx/definition.h"

namespace lockstep::exporting {

std::string serialised(const lowering::Body& body, std::int64_t opset);

struct EditedModel {
  std::string bytes;
  /// The absolute path that the locations of its external data start from, or "" if it has none.
  std::string data_folder;
};

enum class ExternalData : std::uint8_t { taken_in, left_in_files };

// These two read the model at `path`, and may throw FileError too.

/// With these outputs after its own.
EditedModel with_outputs(const std::string& path, const std::vector<Port>& outputs,
                         ExternalData data);
/// With these values as its outputs. Their types are left for an engine to infer.
std::string with_only_outputs(const std::string& path, const std::vector<std::string>& names);
/// With its functions' nodes in the place of their calls. Its external data stays where it is.
std::string without_functions(const std::string& path);

}  // namespace lockstep::exporting
