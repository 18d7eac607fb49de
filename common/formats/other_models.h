#pragma once

#include <string>

namespace lockstep {

/// Throws FileError for a model in a format that lockstep does not read, such as TensorFlow Lite's.
/// The message says what the file is, and how to get an ONNX model. Any other path passes.
void refuse_other_model_formats(const std::string& path);

}  // namespace lockstep
