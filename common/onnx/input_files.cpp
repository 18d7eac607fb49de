#include "common/onnx/input_files.h"

#include <cmath>

namespace lockstep {

HostTensor read_input(const StoredTensor& stored, const Port& port) {
  check_input(port, stored.spec());
  const std::string data = stored.read_data();
  HostTensor values = stored.format.decode(data, stored.shape);
  // Only 64 bits can lose anything here, and an integer that would has been refused.
  if (stored.format.size() < 8 || values.dtype() != DType::float32) return values;
  for (std::int64_t i = 0; i < values.elements(); ++i) {
    const double exact = stored.format.element(data, i);
    if (values.at(i) == exact || std::isnan(exact)) continue;
    require(std::isfinite(values.at(i)), "the input {} has {}, which is beyond float32",
            quote(port.name), exact);
    require(port.type != ElementType::float64,
            "the input {} is float64, and the float32 in which engines hold it would turn {} into "
            "{}; if that will do, save the input as float32",
            quote(port.name), exact, values.at(i));
  }
  return values;
}

}  // namespace lockstep
