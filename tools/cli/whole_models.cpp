#include "tools/cli/whole_models.h"

#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/check/compare.h"

namespace lockstep::cli {

std::shared_ptr<fuzz::ModelAdapter> open_for_models(const EngineOptions& engines,
                                                    const std::string& name) {
  const std::shared_ptr<fuzz::Backend> backend = engines.open_backend(name, {});
  auto adapter = std::dynamic_pointer_cast<fuzz::ModelAdapter>(backend);
  require(adapter != nullptr, "this command runs no outside engine that takes steps, such as {}",
          printable(backend->name()));
  return adapter;
}

bench::Measurement measure_model(const std::shared_ptr<fuzz::ModelAdapter>& adapter,
                                 const fuzz::Case& model, double seconds) {
  const fuzz::ModelAdapter::Reply reply = adapter->run_model(model, seconds);
  bench::Measurement result =
      reply.refusal ? bench::Measurement() : bench::summary_of(reply.milliseconds);
  std::tie(result.name, result.engine) = std::tie(model.name, adapter->name());
  if (!reply.refusal) {
    bench::check(adapter, model, result);
  } else {
    const bool is_lacking = reply.refusal->reason == fuzz::Refusal::Reason::unsupported;
    (is_lacking ? result.unchecked : result.fault) = reply.refusal->message;
  }
  return result;
}

double error_of_mixed(fuzz::ModelAdapter& adapter, const fuzz::Case& model,
                      const std::string& mixed) {
  const auto outputs_of = [&](const std::string& bytes, const char* which) {
    const fuzz::ModelAdapter::Reply reply = adapter.run_model(model, 0, bytes);
    if (reply.refusal)
      throw DeviceError(fmt::format("{} cannot run the {}: {}", printable(adapter.name()), which,
                                    printable(reply.refusal->message)));
    return reply.outputs;
  };
  const auto wanted = outputs_of("", "model");
  const auto got = outputs_of(mixed, "mixed model");
  double error = 0;
  for (std::size_t i = 0; i < got.size(); ++i)
    error = std::max(error, got[i]->spec() == wanted[i]->spec()
                                ? fuzz::relative_error(*got[i], *wanted[i])
                                : fuzz::infinity);
  return error;
}

NarrowArithmetic narrow_arithmetic_of(fuzz::ModelAdapter& adapter, FloatFormat format) {
  // This is (x a) b. All three are inputs, so that no optimiser can regroup them.
  const auto is_inexact = [&](std::string_view x, std::string_view a, std::string_view b,
                              double exact) {
    const fuzz::Case probe = fuzz::case_from_json(parse_json(fmt::format(
        R"({{"lockstep": 1, "inputs": {{"x": {{"shape": [1, 2], "data": [{0}]}},
            "a": {{"shape": [2, 2], "data": [{1}]}}, "b": {{"shape": [2, 1], "data": [{2}]}}}},
          "onnx": {{"opset": 13, "outputs": ["y"], "nodes": [
            {{"op": "Cast", "in": ["x"], "out": ["nx"], "attrs": {{"to": {3}}}}},
            {{"op": "Cast", "in": ["a"], "out": ["na"], "attrs": {{"to": {3}}}}},
            {{"op": "Cast", "in": ["b"], "out": ["nb"], "attrs": {{"to": {3}}}}},
            {{"op": "MatMul", "in": ["nx", "na"], "out": ["xa"]}},
            {{"op": "MatMul", "in": ["xa", "nb"], "out": ["ny"]}},
            {{"op": "Cast", "in": ["ny"], "out": ["y"], "attrs": {{"to": 1}}}}]}}}})",
        x, a, b, lowering::number_of_type(format))));
    const fuzz::ModelAdapter::Reply reply = adapter.run_model(probe);
    return !reply.refusal && reply.outputs.at(0)->elements() == 1 &&
           reply.outputs[0]->at(0) != exact;
  };
  // A stored result or a running sum of 262,144 overflows `float16`, and `bfloat16` rounds 4,097.
  const bool is_half = format == FloatFormat::float16;
  return {.values = is_half ? is_inexact("512, 0", "512, 0, 0, 0", "0.00390625, 0", 1024)
                            : is_inexact("4096, 1", "1, 1, 1, 0", "1, -1", 1),
          .sums = is_half && is_inexact("512, 512", "512, 0, -512, 0", "1, 0", 0)};
}

}  // namespace lockstep::cli
