#pragma once

// For the commands that run a model on an outside engine themselves, with no worker.

#include "fuzz/onnx/model_adapter.h"
#include "tools/bench/measure.h"
#include "tools/cli/engines.h"
#include "tools/cli/models.h"

namespace lockstep::cli {

/// Throws InvalidArgument unless that outside engine takes whole models.
std::shared_ptr<fuzz::ModelAdapter> open_for_models(const EngineOptions& engines,
                                                    const std::string& name);

/// Times a model there, and checks its results as `check` does.
bench::Measurement measure_model(const std::shared_ptr<fuzz::ModelAdapter>& adapter,
                                 const fuzz::Case& model, double seconds);

/// The largest error of any output of `mixed`, which is the bytes of another model with the same
/// inputs and outputs, against the model itself on that engine. Throws DeviceError if it refuses
/// one.
double error_of_mixed(fuzz::ModelAdapter& adapter, const fuzz::Case& model,
                      const std::string& mixed);

/// Whether the engine holds the values between narrow nodes in that format, and whether it also
/// adds in it. Many compute such nodes in `float32`, and so hide what the format does.
struct NarrowArithmetic {
  bool values = false;
  bool sums = false;
};
NarrowArithmetic narrow_arithmetic_of(fuzz::ModelAdapter& adapter, FloatFormat format);

}  // namespace lockstep::cli
