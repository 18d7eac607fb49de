#pragma once

#include <lockstep/model.h>
#include <lockstep/model_inputs.h>

#include "common/base/text.h"
#include "common/formats/stored_tensor.h"

namespace lockstep {

/// Throws InvalidArgument, or FileError if the file cannot be read.
Archive open_npz(const std::string& path);

/// Throws InvalidArgument unless the input takes a tensor of this dtype and shape.
void check_input(const Port& port, const TensorSpec& spec);

/// Refuses a wrong shape before it reads any data. A `float64` is rounded only for an input that is
/// declared as narrower, and never to infinity. A 64-bit input keeps its true values. Throws
/// InvalidArgument.
Graph::Input read_input(const StoredTensor& stored, const Port& port);

/// The result of `read`, with an InvalidArgument from it as a FileError that has the path.
auto in_file(const std::string& path, auto read) {
  try {
    return read();
  } catch (const InvalidArgument& error) {
    throw FileError(printable(path) + ": " + error.what());
  }
}

}  // namespace lockstep
