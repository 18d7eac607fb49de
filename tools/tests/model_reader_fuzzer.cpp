// For libFuzzer: a model is either refused, or imported.

#include <lockstep/cpu.h>
#include <lockstep/model.h>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lockstep;
  static const auto folder = make_cpu_engine({.threads = 1, .pool_bytes = 0});
  try {
    const Model model = Model::from_bytes({data, size}, "/nonexistent");
    std::vector<Graph::Input> inputs;
    for (const Port& port : model.inputs())
      inputs.push_back({port.name,
                        {port.fixed_shape().value_or(Shape{2}), dtype_for(port.type)},
                        Graph::Fill{1}});
    model.import(folder, inputs);
  } catch (const InvalidArgument&) {
    return 0;
  }
  return 0;
}
