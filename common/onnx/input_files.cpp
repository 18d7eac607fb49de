#include "common/onnx/input_files.h"

#include <cmath>

#include "common/onnx/definition.h"

namespace lockstep {

Graph::Input read_input(const StoredTensor& stored, const Port& port) {
  check_input(port, stored.spec());
  const std::string data = stored.read_data();
  if (stored.format.type == port.type && size_of(port.type) >= 4 && !stored.format.big_endian) {
    const lowering::Constant read = lowering::decode_constant(data, port.type, stored.shape);
    return {.name = port.name,
            .spec = stored.spec(),
            .source = read.values,
            .true_values = read.true_values};
  }
  HostTensor values = stored.format.decode(data, stored.shape);
  // Only 64 bits can lose anything here, and an integer that would has been refused.
  for (std::int64_t i = 0; stored.format.type == ElementType::float64 && i < values.elements();
       ++i) {
    const double exact = stored.format.element(data, i);
    if (values.at(i) == exact || std::isnan(exact)) continue;
    require(std::isfinite(values.at(i)), "the input {} has {}, which is beyond float32",
            quote(port.name), exact);
    require(port.type != ElementType::float64, "the input {} is big-endian, and would lose digits",
            quote(port.name));
  }
  return Graph::Input::holding(port.name, std::move(values));
}

}  // namespace lockstep
